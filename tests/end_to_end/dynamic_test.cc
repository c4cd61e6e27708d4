// Models that are compiled once and run at many sizes, with branches and loops. Each test keeps one
// context, so a run also shows that those before it, failed ones too, left nothing behind.

#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Tensors = std::vector<TensorData>;

class DynamicTest : public EndToEndTest {
 protected:
  void Load(std::string_view graph) {
    WriteModel(ModelOf(graph));
    build_ = Compile();
    model_.emplace(Ok(LoadedModel::Load(folder_ / "out", "net", 2)));
  }

  void Expect(const Tensors& inputs, const Tensors& expected,
              std::source_location where = std::source_location::current()) {
    SCOPED_TRACE(Format("line {}", where.line()));
    const Tensors outputs = Ok(model_.value().Run(inputs));
    ASSERT_EQ(outputs.size(), expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) Ok(Compare(outputs[i], expected[i], 0));
  }

  std::string Failure(const Tensors& inputs) { return MessageOf(model_.value().Run(inputs)); }

  Build build_;
  std::optional<LoadedModel> model_;
};

TEST_F(DynamicTest, OneLibraryServesEverySizeDownToZero) {
  Load(R"(net (float[m, k] a, float[k, n] b) => (float[m, n] y) { y = MatMul(a, b) })");
  Expect({Floats({1, 2}, {1, 2}), Floats({2, 3}, {1, 2, 3, 4, 5, 6})},
         {Floats({1, 3}, {9, 12, 15})});
  Expect({Floats({70, 3}, std::vector(210, 2.0F)), Floats({3, 33}, std::vector(99, 0.5F))},
         {Floats({70, 33}, std::vector(2310, 3.0F))});
  Expect({Floats({2, 0}, {}), Floats({0, 1}, {})}, {Floats({2, 1}, {0, 0})});
  Expect({Floats({0, 1}, {}), Floats({1, 2}, {1, 2})}, {Floats({0, 2}, {})});
  Expect({Floats({1, 1}, {3}), Floats({1, 0}, {})}, {Floats({1, 0}, {})});
}

TEST_F(DynamicTest, AFusedEpilogueKeepsItsOrder) {
  Load(R"(net (float[1, 1, n] x) => (float[1, 1, n] y) <float[1, 1, 1] k = {2}> {
      c = Conv(x, k)
      r = Relu(c)
      y = Add(r, x) })");
  Expect({Floats({1, 1, 2}, {-1, 3})}, {Floats({1, 1, 2}, {-1, 9})});
}

TEST_F(DynamicTest, OutputsNeedNoKernelAndNamesMayCollideAsIdentifiers) {
  Load(R"(net (float[n] "a.b", float[n] "a/b") => ("a/b", "a:b", "1 a") <float[1] "1 a" = {7}> {
      "a:b" = Identity("a.b") })");
  Expect({Floats({2}, {1, 2}), Floats({2}, {3, 4})},
         {Floats({2}, {3, 4}), Floats({2}, {1, 2}), Floats({1}, {7})});
}

TEST_F(DynamicTest, InputsMustAgreeOnAVariable) {
  Load("net (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }");
  EXPECT_EQ(Failure({Floats({2}, {1, 2}), Floats({1}, {1})}),
            "input 1 'b' has shape [1], expected [n = 2]");
  Expect({Floats({1}, {1}), Floats({1}, {2})}, {Floats({1}, {3})});
}

TEST_F(DynamicTest, AxesOfOneNameMayDifferIfNothingCombinesThem) {
  Load("net (float[n, 1] a, float[n, 1] b) => (float[?, ?] y) { y = Gemm<transB=1>(a, b) }");
  Expect({Floats({1, 1}, {2}), Floats({2, 1}, {3, 4})}, {Floats({1, 2}, {6, 8})});
  EXPECT_THAT(model_.value().Inputs().at(1).axis_names, testing::ElementsAre("n", ""));
  EXPECT_THAT(model_.value().Outputs().at(0).axis_names, testing::ElementsAre("n", "n"));
}

TEST_F(DynamicTest, ABranchThatCannotFitSaysSoWhenItIsTaken) {
  Load(R"(net (float[1] c, float[2] x) => (float[2] y) <float zero = {0}, float[3] k = {1, 2, 3}> {
      positive = Greater(c, zero)
      [pick] y = If(positive) <then_branch = a () => (r) { [sum] r = Add(x, k) },
                               else_branch = b () => (r) { r = Neg(x) }> })");
  EXPECT_THAT(Failure({Floats({1}, {1}), Floats({2}, {1, 2})}),
              AllOf(HasSubstr("pick, as its then_branch cannot run"), HasSubstr("'sum' (Add)")));
  Expect({Floats({1}, {0}), Floats({2}, {1, 2})}, {Floats({2}, {-1, -2})});
}

TEST_F(DynamicTest, ALoopStacksABroadcastOfWhatItCarries) {
  Load(R"(net (int64 n, float[a] x, float[b] y) => (float[?] z, float[?, ?] all) {
      z, all = Loop(n, "", x) <body = step (i, go, v) => (go, w, kept) {
        w = Add(v, y)
        kept = Neg(w) }> })");
  Expect({Integers({}, {2}), Floats({1}, {10}), Floats({2}, {1, 2})},
         {Floats({2}, {12, 14}), Floats({2, 2}, {-11, -12, -12, -14})});
}

// The values swap places, so each takes an extent that the other had.
TEST_F(DynamicTest, CarriedValuesGrowFromNothing) {
  Load(R"(net (int64 n, float[p] x) => (float[?] a, float[?] b, float[?] all) <float[0] none = {}> {
      empty = SequenceEmpty()
      a, b, list = Loop(n, "", none, x, empty) <body = step (i, go, u, v, s) => (go, v, w, t) {
        w = Concat<axis=0>(u, v)
        t = SequenceInsert(s, u) }>
      more = SequenceInsert(list, x)
      all = ConcatFromSequence<axis=0>(more) })");
  const TensorData x = Floats({1}, {7});
  const auto sevens = [](int64_t count) { return Floats({count}, std::vector(count, 7.0F)); };
  Expect({Integers({}, {0}), x}, {sevens(0), sevens(1), sevens(1)});
  Expect({Integers({}, {20}), x}, {sevens(6765), sevens(10946), sevens(10946)});
  Expect({Integers({}, {2}), Floats({2}, {1, 2})},
         {Floats({2}, {1, 2}), Floats({4}, {1, 2, 1, 2}), Floats({4}, {1, 2, 1, 2})});
}

TEST_F(DynamicTest, MessagesGiveTheNumbersAndTheModelsOwnNames) {
  Load(R"(net (float["rows * 2", 3] x, int64[?] i) => (float[?, 3] y, float[?, 4] z) {
    [pick] y = Gather(x, i)
    shape = Constant <value_ints = [-1, 4]> ()
    [fold] z = Reshape(x, shape) })");
  const auto zeros = [](int64_t rows) { return Floats({rows, 3}, std::vector<float>(rows * 3)); };
  EXPECT_EQ(
      Failure({zeros(2), Integers({1}, {0})}),
      "a shape does not fit in fold: 6 must equal 4, given input 'x' of shape [rows * 2 = 2, 3]");
  for (const int64_t index : {4, -5, 1000}) {
    std::vector<int64_t> indices(40, -4);
    indices[21] = index;
    EXPECT_EQ(Failure({zeros(4), Integers({40}, indices)}),
              Format("index out of range in pick: it is {}, on an axis of 4", index));
  }
}

TEST_F(DynamicTest, DifferentVariablesBroadcastOrNameTheNode) {
  Load("net (float[m] a, float[n] b) => (float[?] y) { [sum] y = Add(a, b) }");
  Expect({Floats({2}, {1, 2}), Floats({1}, {10})}, {Floats({2}, {11, 12})});
  EXPECT_THAT(
      Failure({Floats({2}, {1, 2}), Floats({3}, {1, 2, 3})}),
      AllOf(HasSubstr("a shape does not fit in sum"), HasSubstr("m = 2"), HasSubstr("n = 3")));
  Expect({Floats({1}, {1}), Floats({0}, {})}, {Floats({0}, {})});
}

TEST_F(DynamicTest, APastMayBeEmpty) {
  Load(R"(net (float[1, p] past, float[1, n] next) => (float[1, ?] y, int64[2] s) {
      y = Concat <axis = 1> (past, next)
      s = Shape(y) })");
  Expect({Floats({1, 0}, {}), Floats({1, 2}, {1, 2})},
         {Floats({1, 2}, {1, 2}), Integers({2}, {1, 2})});
  Expect({Floats({1, 2}, {1, 2}), Floats({1, 1}, {3})},
         {Floats({1, 3}, {1, 2, 3}), Integers({2}, {1, 3})});
}

TEST_F(DynamicTest, ASizeThatIsTooLargeIsRefusedBeforeAnyMemoryIsTouched) {
  Load(R"(net (float[1] x, int64[2] shape) => (float[?, ?] y) { [grow] y = Expand(x, shape) })");
  const TensorData x = Floats({1}, {7});
  for (const int64_t extent : {int64_t{1} << 21, int64_t{1} << 32, INT64_MAX, int64_t{-3}}) {
    EXPECT_THAT(Failure({x, Integers({2}, {extent, extent})}),
                HasSubstr("a shape does not fit in grow"));
  }
  Expect({x, Integers({2}, {2, 1})}, {Floats({2, 1}, {7, 7})});
}

TEST_F(DynamicTest, AReshapeToARunTimeShapeMustKeepTheCount) {
  Load(R"(net (float[n] x, int64[2] shape) => (float[?, ?] y) {
      doubled = Add(x, x)
      [fold] y = Reshape(doubled, shape) })");
  const TensorData x = Floats({4}, {1, 2, 3, 4});
  Expect({x, Integers({2}, {-1, 2})}, {Floats({2, 2}, {2, 4, 6, 8})});
  EXPECT_THAT(Failure({x, Integers({2}, {1, 3})}), HasSubstr("does not fit in fold"));
  EXPECT_THAT(Failure({x, Integers({2}, {-1, 3})}), HasSubstr("does not fit in fold"));
  Expect({x, Integers({2}, {0, 1})}, {Floats({4, 1}, {2, 4, 6, 8})});
}

TEST_F(DynamicTest, FaultsNameTheirNodes) {
  Load(R"(net (int64[n] x, int64[m] at, int64[m] by) => (int64[m] y, int64[m] z) {
      [pick] y = Gather(x, at)
      [share] z = Div(at, by) })");
  const TensorData x = Integers({2}, {5, 6});
  const TensorData one = Integers({1}, {1});
  EXPECT_EQ(Failure({x, Integers({1}, {2}), one}),
            "index out of range in pick: it is 2, on an axis of 2");
  EXPECT_EQ(Failure({x, one, Integers({1}, {0})}), "integer division by zero in share");
  EXPECT_THAT(Failure({Integers({0}, {}), one, one}), HasSubstr("in pick"));
  Expect({x, one, one}, {Integers({1}, {6}), one});
}

TEST_F(DynamicTest, AnOutputsShapeMayDependOnData) {
  Load("net (float[n] x) => (int64[1, ?] y) { y = NonZero(x) }");
  Expect({Floats({2}, {0, 0})}, {Integers({1, 0}, {})});
  Expect({Floats({4}, {0, 3, 0, 1})}, {Integers({1, 2}, {1, 3})});
  std::vector<int64_t> all(5000);
  std::ranges::generate(all, [next = 0] mutable { return next++; });
  Expect({Floats({5000}, std::vector(5000, 1.0F))}, {Integers({1, 5000}, all)});
}

TEST_F(DynamicTest, BranchesMayDifferInShapeAndOnlyTheChosenOneCanFail) {
  Load(R"(net (bool c, float[n] x, int64[1] at) => (float[?] y) {
      y = If <then_branch = twice () => (float[?] a) { a = Concat <axis = 0> (x, x) },
              else_branch = once () => (float[?] b) { [pick] b = Gather(x, at) }> (c) })");
  const TensorData x = Floats({2}, {1, 2});
  Expect({Truth(true), x, Integers({1}, {9})}, {Floats({4}, {1, 2, 1, 2})});
  EXPECT_THAT(Failure({Truth(false), x, Integers({1}, {9})}), HasSubstr("out of range in pick"));
  Expect({Truth(false), x, Integers({1}, {-1})}, {Floats({1}, {2})});
}

TEST_F(DynamicTest, AScanCarriesAndStacks) {
  Load(R"(net (float[n] start, float[t, n] x) => (float[n] last, float[t, n] sums) {
      last, sums = Scan <num_scan_inputs = 1, body = step (float[n] sum, float[n] row)
          => (float[n] next, float[n] shown) {
        next = Add(sum, row)
        shown = Identity(next) }> (start, x) })");
  Expect({Floats({2}, {1, 2}), Floats({2, 2}, {10, 20, 100, 200})},
         {Floats({2}, {111, 222}), Floats({2, 2}, {11, 22, 111, 222})});
  Expect({Floats({1}, {5}), Floats({0, 1}, {})}, {Floats({1}, {5}), Floats({0, 1}, {})});
  Expect({Floats({0}, {}), Floats({3, 0}, {})}, {Floats({0}, {}), Floats({3, 0}, {})});
}

TEST_F(DynamicTest, CarriedValuesMaySwapPlaces) {
  Load(R"(net (int64 count, float[n] a, float[n] b) => (float[n] x, float[n] y) {
      x, y = Loop <body = swap (int64 i, bool go, float[n] p, float[n] q)
          => (bool more, float[n] r, float[n] s) {
        more = Identity(go)
        r = Identity(q)
        s = Identity(p) }> (count, , a, b) })");
  const TensorData a = Floats({2}, {1, 2});
  const TensorData b = Floats({2}, {3, 4});
  Expect({Integers({}, {3}), a, b}, {b, a});
  Expect({Integers({}, {0}), a, b}, {a, b});
}

TEST_F(DynamicTest, ALoopThatStopsKeepsAllThatItStacked) {
  Load(R"(net (int64 limit) => (int64 last, int64[?] seen) <int64 zero = {0}, int64 one = {1}> {
      starts = Less(zero, limit)
      last, seen = Loop <body = count (int64 i, bool go, int64 now)
          => (bool more, int64 next, int64 shown) {
        next = Add(now, one)
        more = Less(next, limit)
        shown = Add(now, i) }> ("", starts, zero) })");
  for (const int64_t limit : {3, 0, 3000, 1}) {
    std::vector<int64_t> seen(limit);
    for (int64_t i = 0; i < limit; ++i) seen[i] = 2 * i;
    Expect({Integers({}, {limit})}, {Integers({}, {limit}), Integers({limit}, seen)});
  }
}

TEST_F(DynamicTest, BodiesNestAndBindTheirOwnVariablesEachTime) {
  Load(R"(net (int64 count, int64[n] x) => (int64[?] totals)
      <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
      totals = Loop <body = outer (int64 i, bool go) => (bool more, int64 total) {
        more = Identity(go)
        early = Less(i, two)
        total = If <then_branch = sign () => (int64 a) { a = Neg(i) },
                    else_branch = prefix () => (int64 b) {
                      at = Range(zero, i, one)
                      taken = Gather(x, at)
                      b = ReduceSum <keepdims = 0> (taken) }> (early) }> (count, "") })");
  const TensorData x = Integers({4}, {1, 10, 100, 1000});
  Expect({Integers({}, {5}), x}, {Integers({5}, {0, -1, 11, 111, 1111})});
  EXPECT_THAT(Failure({Integers({}, {6}), x}), HasSubstr("index out of range"));
}

TEST_F(DynamicTest, RenamingDimensionsCompilesNothing) {
  const auto graph = [](std::string_view first, std::string_view second, std::string_view third) {
    return Format(R"(net (float[{0}, {1}, 8] x, float[{0}, {2}, 8] past, float[8, 8] w_dense)
        => (float[?, ?, 8] y) {{
        all = Concat <axis = 1> (past, x, x)
        dense = MatMul(all, w_dense)
        weights = Softmax <axis = 1> (dense)
        y = Add(weights, all) }})",
                  first, second, third);
  };
  Load(graph("a", "b", "c"));
  for (const std::string& renamed : {graph("z", "y", "x"), graph("s1", "s2", "s0")}) {
    WriteModel(ModelOf(renamed));
    const Build build = Compile();
    EXPECT_EQ(build.compiled, 0);
    EXPECT_EQ(build.keys, build_.keys);
  }
}

TEST_F(DynamicTest, TheHeaderAndTheManifestNameTheVariables) {
  Load("net (float[batch, 3] x) => (float[?, 3] y) { y = Concat <axis = 0> (x, x) }");
  EXPECT_THAT(build_.files.at("net.h"), HasSubstr(R"("y" f32[batch * 2, 3])"));
  EXPECT_THAT(build_.files.at("net.json"), testing::ContainsRegex(R"("batch \* 2",\s+3)"));
  EXPECT_THAT(model_.value().Inputs().at(0).shape, testing::ElementsAre(-1, 3));
  EXPECT_THAT(model_.value().Inputs().at(0).axis_names, testing::ElementsAre("batch", ""));
}

}  // namespace
}  // namespace granary
