// Scatters and appends that reuse their argument's memory give what the interpreter's copies do.

#include <random>
#include <string>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "ir/graph/text.h"
#include "tests/numerics/models.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

// Writes a loop that carries two tables and a list. Its body scatters into the tables, reads them
// before and after that, appends to the list, and carries on with any of those values.
class LoopMaker {
 public:
  explicit LoopMaker(uint32_t seed) : random_(seed), rows_(seed % 2 == 0 ? "3" : "n") {}

  std::string Run() {
    for (int count = Below(7); count > 0; --count) AddNode();
    const std::string list = Below(4) == 0 ? lists_[Below(lists_.size())] : lists_.back();
    const std::string first = AnyTable();
    const std::string second = AnyTable();
    return Format(R"(func {{
      %x = parameter {{dtype=f32, shape=[{0}, 8]}} "x"
      %at = parameter {{dtype=i64, shape=[{0}]}} "at"
      %negated = neg %x
      %loop = scan %x, %negated, %x, %at {{shape=[4], index=3, values=[length]}} func {{
        %i = parameter {{dtype=i64, shape=[]}}
        %a = parameter {{dtype=f32, shape=[{0}, 8]}}
        %b = parameter {{dtype=f32, shape=[{0}, 8]}}
        %list = parameter {{dtype=f32, shape=[length, 8]}}
        %at = parameter {{dtype=i64, shape=[{0}]}}
        {1}
        return {2}, {3}, {4}
      }}
      %a = field %loop {{index=0}}
      %b = field %loop {{index=1}}
      %list = field %loop {{index=2}}
      %y = scatter_add %b, %at, %negated
      return %a, %y, %list
    }})",
                  rows_, body_, first, second, list);
  }

 private:
  int Below(size_t count) { return static_cast<int>(random_() % count); }
  std::string AnyTable() { return tables_[Below(tables_.size())]; }

  void AddNode() {
    const std::string name = Format("%v{}", tables_.size() + lists_.size());
    const std::string table = AnyTable();
    const std::string other = AnyTable();
    const std::string list = lists_[Below(lists_.size())];
    const int kind = Below(6);
    if (kind < 2) {
      body_ += Format("{} = {} {}, %at, {}\n", name, kind == 0 ? "scatter" : "scatter_add", table,
                      other);
    } else if (kind == 2) {
      body_ += Format("{} = sub {}, {}\n", name, table, other);
    } else if (kind == 3) {
      body_ += Format("{0}_sum = reduce_sum {1} {{axes=[0]}}\n{0} = sub {2}, {0}_sum\n", name, list,
                      table);
    } else if (kind == 4) {
      body_ += Format("{} = concat {}, {}\n", name, list, table);
    } else {
      body_ += Format("{} = scatter_add {}, %at, {}\n", name, list, table);
    }
    (kind < 4 ? tables_ : lists_).push_back(name);
  }

  std::mt19937 random_;
  std::string rows_;
  std::string body_;
  std::vector<std::string> tables_ = {"%a", "%b"};
  std::vector<std::string> lists_ = {"%list"};
};

TEST(ResultsInPlace, AgreeWithTheInterpreterInLoops) {
  std::vector<float> elements(24);
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(i % 5) - 2;
  const std::vector arguments = {Floats({3, 8}, elements),
                                 TensorData::Of(DType::kI64, {3}, std::vector<int64_t>{2, 0, 0})};
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const std::string text = LoopMaker(seed).Run();
    SCOPED_TRACE(text);
    const Function function = Ok(ParseFunction(text));
    const std::vector<TensorData> expected = Ok(Evaluate(function, arguments));
    const std::vector<TensorData> actual =
        Ok(Ok(CompileAndLoad({function, {"a", "y", "list"}})).Run(arguments));
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(MessageOf(Compare(actual[i], expected[i], 1e-5)), "(no error)") << i;
  }
}

}  // namespace
}  // namespace granary
