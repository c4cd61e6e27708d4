// Compares machine code with the interpreter on graphs whose buffers are not plain row-major
// arrays: concatenations that are assembled in place, and weights that several kernels share.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "ir/graph/canonical.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/support/compile_and_load.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

void ExpectAgreement(LoadedModel& model, const Function& function,
                     const std::vector<TensorData>& arguments) {
  const std::vector<TensorData> expected = Ok(Evaluate(function, arguments));
  const std::vector<TensorData> actual = Ok(model.Run(arguments));
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_LT(Difference(expected[i], actual[i]), 1e-5) << "result " << i;
}

LoadedModel Compile(const Function& function) {
  return Ok(CompileAndLoad({function, std::vector<std::string>(function.results.size(), "y")}));
}

// Builds a graph of tensors of rank 3, which it joins along any axis and often reads again.
class ConcatenationGraph {
 public:
  explicit ConcatenationGraph(uint32_t seed) : random_(seed) {
    const auto extent = [&](const char* name, int64_t number) {
      return seed % 2 == 0 || Below(3) == 0 ? Expr(number) : Expr::Variable(name);
    };
    const Expr batch = Below(3) == 0 ? 1 : extent("b", 3);
    for (const Expr& rows : {extent("m", 11), extent("n", 7)})
      values_.push_back(
          Add({Op::kParameter, {}, {.dtype = DType::kF32, .shape = {batch, rows, 32}}}));
    for (int i = 0; i < 5; ++i) {
      values_.push_back(Compute(Recent()));
      if (Below(4) > 0) values_.push_back(Join(Recent()));
    }
    function_.results = {Below(2) == 0 ? values_.back() : Compute(values_.back())};
    if (Below(3) == 0) function_.results.push_back(Recent());
  }

  Function Finish() const { return InCanonicalOrder(function_); }

 private:
  int64_t Below(size_t limit) { return static_cast<int64_t>(random_() % limit); }
  NodeId Add(Node node) { return Ok(function_.Add(std::move(node))); }
  NodeId Recent() { return values_.rbegin()[Below(std::min<size_t>(values_.size(), 3))]; }

  // Returns a value with the shape of `x`.
  NodeId Compute(NodeId x) {
    switch (Below(5)) {
      case 0:
        return Add({Op::kSoftmax, {x}, {.axis = 2}});
      case 1:
        return Add({Op::kTanh, {Add({Op::kCumulativeSum, {x}, {.axis = 1}})}});
      case 2:
        return Add({Op::kTanh, {x}});
      default:
        return Project(x, function_[x].info.shape[2].AsInteger().value());
    }
  }

  NodeId Project(NodeId x, int64_t columns) {
    const int64_t depth = function_[x].info.shape[2].AsInteger().value();
    const NodeId weights =
        Add({.op = Op::kWeight, .data = RandomFloats({depth, columns}, random_)});
    const NodeId scale =
        Add({.op = Op::kConstant, .data = TensorData::Of(DType::kF32, {}, std::vector{0.1F})});
    return Add({Op::kMul, {Add({Op::kMatMul, {x, weights}}), scale}});
  }

  NodeId Join(NodeId x) {
    const int64_t axis = std::min<int64_t>(Below(4), 2);
    std::vector<NodeId> parts = {x, axis == 2 ? Project(x, 8 + Below(20)) : Compute(x)};
    const NodeId other = values_[Below(values_.size())];
    Shape shape = function_[other].info.shape;
    shape[axis] = function_[x].info.shape[axis];
    if (shape == function_[x].info.shape) parts.push_back(other);
    std::ranges::rotate(parts, parts.begin() + Below(parts.size()));
    return Add({Op::kConcat, parts, {.axis = axis}});
  }

  std::mt19937 random_;
  Function function_;
  std::vector<NodeId> values_;
};

TEST(Concatenations, AgreeWithPlainLoopsAtEverySize) {
  for (uint32_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    const Function function = ConcatenationGraph(seed).Finish();
    SCOPED_TRACE(Format("seed {}\n{}", seed, Print(function)));
    LoadedModel model = Compile(function);
    for (uint32_t run = 0; run < (seed % 2 == 0 ? 1 : 4); ++run)
      ExpectAgreement(model, function, RandomArguments(function, (4 * seed) + run));
  }
}

Function WithRandomWeights(const std::string& body, std::mt19937& random) {
  Function function = Ok(ParseFunction("func {" + body + "\n}"));
  for (Node& node : function.nodes) {
    if (node.op == Op::kWeight) node.data = RandomFloats(node.data.shape, random);
  }
  return function;
}

TEST(SharedWeights, AnEmbeddingIsGatheredFromItsPanelsAlongEitherAxis) {
  std::mt19937 random(1);
  const Function function = WithRandomWeights(R"(
      %tokens = parameter {dtype=i64, shape=[2, 3]}
      %table = weight f32[101, 37]
      %rows = gather %table, %tokens
      %columns = gather %table, %tokens {axis=1}
      %turned = transpose %table {axes=[1, 0]}
      %y = matmul %rows, %turned
      return %y, %columns)",
                                              random);
  LoadedModel model = Compile(function);
  const std::vector<int64_t> tokens = {0, 36, -1, 17, 16, -37};
  ExpectAgreement(model, function, {TensorData::Of(DType::kI64, {2, 3}, tokens)});
}

TEST(SharedWeights, ATransposeThatIsOnlyGatheredFromIsNeverMade) {
  std::mt19937 random(3);
  const Function function = WithRandomWeights(R"(
      %tokens = parameter {dtype=i64, shape=[2]}
      %x = parameter {dtype=f32, shape=[5, 9]}
      %w = weight f32[7, 9, 40]
      %table = transpose %w {axes=[2, 0, 1]}
      %rows = gather %table, %tokens {axis=1}
      %y = matmul %x, %w
      return %y, %rows)",
                                              random);
  LoadedModel model = Compile(function);
  ExpectAgreement(
      model, function,
      {TensorData::Of(DType::kI64, {2}, std::vector<int64_t>{6, 2}), RandomFloats({5, 9}, random)});
}

TEST(SharedWeights, ServeProductsOfAnyHeightAndAreRepackedAtLoad) {
  std::mt19937 random(2);
  const Function function = WithRandomWeights(R"(
      %one = parameter {dtype=f32, shape=[1, 70]}
      %many = parameter {dtype=f32, shape=[n, 70]}
      %w = weight f32[70, 131]
      %row = matmul %one, %w
      %rows = matmul %many, %w
      %turned = transpose %w {axes=[1, 0]}
      %back = matmul %rows, %turned
      %scaled = mul %w, %row
      return %row, %back, %scaled)",
                                              random);
  LoadedModel model = Compile(function);
  for (uint32_t run = 0; run < 3; ++run)
    ExpectAgreement(model, function, RandomArguments(function, run));
}

}  // namespace
}  // namespace granary
