// Operators that sort, accumulate or count along an axis.
#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// Shifts `x` by one along `axis`, and puts `fill` first.
Result<Value> Delay(const Result<Value>& x, int64_t axis, double fill) {
  const Shape shape = GRANARY_TRY(x).shape;
  Attributes pad{.before = Shape(shape.size(), 0), .after = Shape(shape.size(), 0)};
  pad.before[axis] = 1;
  return SliceAxis(GRANARY_TRY(Apply(Op::kPad, {x, fill}, pad)), axis, 0, shape[axis]);
}

// Reshapes `x` to [before, along, after] around an axis that is known only at run time.
Result<Value> FoldAround(const Value& x, const Value& axis) {
  const std::span extents(x.shape);
  std::array<Shape, 3> choices;
  for (size_t index = 0; index < extents.size(); ++index) {
    choices[0].push_back(ElementCount(extents.first(index)));
    choices[1].push_back(extents[index]);
    choices[2].push_back(ElementCount(extents.subspan(index + 1)));
  }
  Shape folded;
  for (const Shape& choice : choices) {
    const Value extent = GRANARY_TRY(Take(IntegerVector(*x.builder, choice), axis));
    folded.push_back(GRANARY_TRY(x.builder->Extent(extent)));
  }
  return Reshape(x, folded);
}

Result<Value> Accumulate(NodeReader& node, Op op, Result<Value> x, int64_t axis) {
  const bool is_reversed = node.Flag("reverse");
  if (is_reversed) x = Reverse(x, axis);
  if (node.Flag("exclusive")) x = Delay(x, axis, op == Op::kCumulativeSum ? 0 : 1);
  x = Apply(op, {x}, {.axis = axis});
  return is_reversed ? Reverse(x, axis) : x;
}

template <Op kOp>
Result<Value> ImportCumulative(NodeReader& node) {
  const Value x = node.Input(0);
  const Value axis =
      GRANARY_TRY(WithContext("the axis must be one element", Reshape(node.Input(1), {})));
  if (!node.builder.IsKnown(node.Input(1))) {
    return Reshape(Accumulate(node, kOp, FoldAround(x, axis), 1), x.shape);
  }
  const int64_t given = GRANARY_TRY(node.KnownInts(1, "axis")).front();
  return Accumulate(node, kOp, x, GRANARY_TRY(ResolveAxis(given, x.rank())));
}

Result<Value> ImportLogCumSumExp(NodeReader& node) {
  const Value x = node.Input(0);
  return Apply(Op::kCumulativeLogSumExp, {x}, {.axis = GRANARY_TRY(node.Axis(0, x.rank()))});
}

Result<Value> ImportTopK(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  const std::optional<Value> given = node.opset < 10 ? std::nullopt : node.OptionalInput(1);
  if (node.opset >= 10 && !given) return Fail("input 1 (K) is missing");
  const Expr k = given ? GRANARY_TRY(WithContext("K", node.builder.Extent(*given)))
                       : Expr(GRANARY_TRY(node.RequiredAttribute<int64_t>("k")));
  if (node.opset >= 11) node.Flag("sorted");  // Without it, any order will do.
  const bool descends = node.opset < 11 || node.Flag("largest", true);
  const Value best =
      GRANARY_TRY(Apply(Op::kArgTopK, {x}, {.shape = {k}, .axis = axis, .descends = descends}));
  node.SetOutput(1, best);
  return Apply(Op::kGatherElements, {x, best}, {.axis = axis});
}

// Returns a matrix with one row for each index along `axis`, in a type that can be sorted.
Result<Value> RowsAlong(const Value& x, int64_t axis) {
  Ints axes = AxisRange(0, x.rank());
  std::ranges::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Value transposed = GRANARY_TRY(Transpose(x, axes));
  return Reshape(Cast(transposed, x.dtype == DType::kBool ? DType::kU8 : x.dtype),
                 {transposed.shape[0], ElementCount(std::span(transposed.shape).subspan(1))});
}

// Returns the stable lexicographic order of a matrix's rows, by sorting on each column from last to
// first.
Result<Value> SortRows(const Value& rows) {
  if (rows.shape[1] == 1) return Apply(Op::kArgSort, {Flat(rows)});
  GraphBuilder& builder = *rows.builder;
  const auto sort_by_column = [&](const Value& step, const Values& order) -> Result<Values> {
    const Result<Value> column = Take(rows, Integer(builder, -1) - step, 1);
    return Values{GRANARY_TRY(Take(order[0], Apply(Op::kArgSort, {Take(column, order[0])})))};
  };
  Value unsorted = GRANARY_TRY(Iota(builder, rows.shape[0]));
  if (rows.shape[1] == 0) return unsorted;
  return GRANARY_TRY(Scan(builder, rows.shape[1], {unsorted}, sort_by_column))[0];
}

// Returns whether each row differs from the one before it. All NaNs count as equal.
Result<Value> StartsRun(const Value& rows) {
  const Result<Value> previous = Delay(rows, 0, 0);
  Result<Value> is_same = Apply(Op::kEqual, {rows, previous});
  if (IsFloat(rows.dtype)) {
    is_same =
        Apply(Op::kSelect, {Apply(Op::kIsNan, {rows}), Apply(Op::kIsNan, {previous}), is_same});
  }
  return Apply(Op::kOr, {Flat(Reduce(Op::kReduceMax, Apply(Op::kNot, {is_same}), {1})),
                         Apply(Op::kEqual, {Iota(*rows.builder, rows.shape[0]), 0.0})});
}

Result<Value> ImportUnique(NodeReader& node) {
  const std::optional<int64_t> given = node.Attribute<int64_t>("axis");
  const Value x = given ? node.Input(0) : GRANARY_TRY(Flat(node.Input(0)));
  const int64_t axis = GRANARY_TRY(ResolveAxis(given.value_or(0), x.rank()));
  const Value rows = GRANARY_TRY(RowsAlong(x, axis));
  const Value order = GRANARY_TRY(SortRows(rows));
  const Value starts_run = GRANARY_TRY(StartsRun(GRANARY_TRY(Take(rows, order))));

  // The sort is stable, so each run starts with its first occurrence.
  Value firsts = GRANARY_TRY(Take(order, TrueIndices(starts_run)));
  Result<Value> runs = Apply(Op::kCumulativeSum, {Cast(starts_run, DType::kI64)}) - 1.0;
  if (!node.Flag("sorted", true)) {
    const Result<Value> by_occurrence = Apply(Op::kArgSort, {firsts});
    firsts = GRANARY_TRY(Take(firsts, by_occurrence));
    runs = Take(Apply(Op::kArgSort, {by_occurrence}), runs);
  }
  const Result<Value> zeros = Broadcast(Integer(node.builder, 0), firsts.shape);
  const Result<Value> ones = Broadcast(Integer(node.builder, 1), order.shape);
  node.SetOutput(1, firsts);
  node.SetOutput(2, GRANARY_TRY(ScatterAt(Op::kScatter, ones, 1, order, runs)));
  node.SetOutput(3, GRANARY_TRY(ScatterAt(Op::kScatterAdd, zeros, 1, runs, ones)));
  return Take(x, firsts, axis);
}

constexpr int64_t kMaxGramLength = 16;

template <typename Element>
Result<Value> Weight(GraphBuilder& builder, DType dtype, const std::vector<Element>& elements) {
  return frontend::Weight(builder, TensorData::Of(dtype, {std::ssize(elements)}, elements));
}

// Returns a number for each token: its first position in the pool, or else the pool's length.
Result<Value> NumberTokens(const Result<Value>& tokens, const Value& pool) {
  return Integer(*pool.builder, pool.shape[0] - 1) - Positions(tokens, Reverse(pool, 0));
}

// Returns, as [rows, spacings, tokens], which of `grams` [grams, length] starts at each token, or
// -1. Both hold numbered tokens, of which `unknown` is the highest. This walks down a trie, in
// which each prefix is named by the last n-gram that has it.
Result<Value> FindGrams(const Value& rows, const Value& grams, int64_t length, int64_t most_skipped,
                        int64_t unknown) {
  GraphBuilder& builder = *rows.builder;
  const Expr& tokens = rows.shape[1];
  const Result<Value> spacing = AlongAxis(Iota(builder, Min(most_skipped + 1, tokens)), 0, 2) + 1.0;
  const Result<Value> padded =
      Apply(Op::kPad, {rows, Integer(builder, unknown)}, {.before = {0, 0}, .after = {0, 1}});
  const Result<Value> radix = Integer(builder, unknown + 1);
  Result<Value> prefixes = Flat(SliceAxis(grams, 1, 0, 1));
  Result<Value> found = InsertAxes(rows, {1});
  for (const int64_t index : AxisRange(1, length)) {
    const Result<Value> at = Iota(builder, tokens) + (spacing * static_cast<double>(index));
    const Result<Value> next = Take(padded, Apply(Op::kMin, {at, Integer(builder, tokens)}), 1);
    const Result<Value> edges = (prefixes * radix) + Flat(SliceAxis(grams, 1, index, 1));
    found = Positions((found * radix) + next, edges);
    prefixes = Positions(edges, edges);
  }
  return found;
}

Status CheckDistinct(std::span<const int64_t> tokens, int64_t length) {
  std::set<Ints> grams;
  for (; !tokens.empty(); tokens = tokens.subspan(length)) {
    if (!grams.emplace(tokens.begin(), tokens.begin() + length).second)
      return Fail("a pool that repeats an n-gram has no agreed meaning");
  }
  return {};
}

// Returns, as [rows, occurrences], the number in the pool of each n-gram that occurs in `rows`, and
// -1 for the places where none does. The pool must have `count` n-grams.
Result<Value> FindPool(NodeReader& node, const Value& rows, int64_t count) {
  const Ints pool = GRANARY_TRY(node.RequiredAttribute<Ints>("pool_int64s"));
  Ints starts = GRANARY_TRY(node.RequiredAttribute<Ints>("ngram_counts"));
  const int64_t shortest = GRANARY_TRY(node.RequiredAttribute<int64_t>("min_gram_length"));
  const int64_t longest = GRANARY_TRY(node.RequiredAttribute<int64_t>("max_gram_length"));
  const int64_t most_skipped = GRANARY_TRY(node.RequiredAttribute<int64_t>("max_skip_count"));
  const int64_t lengths = std::ssize(starts);
  if (lengths > kMaxGramLength)
    return Fail("n-grams of more than {} tokens are not supported", kMaxGramLength);
  starts.push_back(std::ssize(pool));
  if (lengths == 0 || starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    return Fail("ngram_counts must rise from 0 to at most the length of the pool");
  }
  if (most_skipped < 0) return Fail("max_skip_count is negative");

  const Value all = GRANARY_TRY(Weight(node.builder, DType::kI64, pool));
  const Result<Value> numbered = NumberTokens(rows, all);
  std::vector<Operand> occurrences = {Broadcast(Integer(node.builder, -1), {rows.shape[0], 0})};
  int64_t earlier = 0;
  for (const int64_t length : AxisRange(1, lengths + 1)) {
    const int64_t start = starts[length - 1];
    const int64_t size = starts[length] - start;
    if (size % length != 0) return Fail("{} tokens do not make {}-grams", size, length);
    const int64_t first = std::exchange(earlier, earlier + (size / length));
    if (size == 0 || length < shortest || length > longest) continue;
    GRANARY_TRY(CheckDistinct(std::span(pool).subspan(start, size), length));

    const Value grams = GRANARY_TRY(
        Reshape(NumberTokens(SliceAxis(all, 0, start, size), all), {size / length, length}));
    // The pool starts with the 1-grams, so a token's number is already that of its 1-gram.
    const Value found = GRANARY_TRY(
        length == 1 ? IfLess(numbered, Integer(node.builder, size), numbered, -1.0)
                    : FindGrams(GRANARY_TRY(numbered), grams, length,
                                std::min(most_skipped, kMaxElements), std::ssize(pool)));
    occurrences.emplace_back(
        Reshape(IfLess(found, 0.0, found, found + Integer(node.builder, first)),
                {rows.shape[0], ElementCount(std::span(found.shape).subspan(1))}));
  }
  if (earlier != count) return Fail("ngram_indexes does not have one position for each n-gram");
  return Apply(Op::kConcat, occurrences, {.axis = 1});
}

// The standard orders the weights as the pool is ordered, and its implementations as the output is.
// Only weights on which the two agree are accepted.
Status CheckWeights(const Floats& weights, const Ints& places) {
  if (weights.size() != places.size()) return Fail("weights and ngram_indexes differ in length");
  for (size_t gram = 0; gram < places.size(); ++gram) {
    if (places[gram] >= std::ssize(weights) || weights[places[gram]] != weights[gram]) {
      return Fail("weights have no agreed meaning where ngram_indexes reorders them");
    }
  }
  return {};
}

Result<Value> ImportTfIdfVectorizer(NodeReader& node) {
  const Value x = node.Input(0);
  if (!IsSigned(x.dtype)) return Fail("tokens cannot be {}", Name(x.dtype));
  if (x.rank() != 1 && x.rank() != 2)
    return Mismatch("the input has rank {}, not 1 or 2", x.rank());
  const Ints places = GRANARY_TRY(node.RequiredAttribute<Ints>("ngram_indexes"));
  const std::set<int64_t> distinct(places.begin(), places.end());
  if (places.empty() || distinct.size() != places.size() || *distinct.begin() < 0 ||
      *distinct.rbegin() >= kMaxElements) {
    return Fail("only distinct positions are supported in ngram_indexes");
  }
  GRANARY_TRY(node.RequiredAttribute<std::string>("mode"));
  const std::string mode = GRANARY_TRY(node.Choice("mode", {"TF", "IDF", "TFIDF"}));

  const Value rows = GRANARY_TRY(Cast(x.rank() == 1 ? InsertAxes(x, {0}) : x, DType::kI64));
  const Value grams = GRANARY_TRY(FindPool(node, rows, std::ssize(places)));
  const Shape shape = {rows.shape[0], *distinct.rbegin() + 1};
  const Result<Value> cells =
      (IotaAlong(node.builder, shape, 0) * Integer(node.builder, shape[1])) +
      Take(Weight(node.builder, DType::kI64, places), grams);
  const Result<Value> hits = Cast(Apply(Op::kLessEqual, {0.0, grams}), DType::kI64);
  Result<Value> scores =
      Cast(ScatterAt(Op::kScatterAdd, Broadcast(Integer(node.builder, 0), shape), 2, cells, hits),
           DType::kF32);
  if (mode == "IDF") scores = Apply(Op::kMin, {scores, 1.0});
  if (const auto weights = node.Attribute<Floats>("weights"); weights && mode != "TF") {
    GRANARY_TRY(CheckWeights(*weights, places));
    scores = scores * Weight(node.builder, DType::kF32, *weights);
  }
  return x.rank() == 1 ? Flat(scores) : scores;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"CumProd", 26, 2, ImportCumulative<Op::kCumulativeProduct>},
    {"CumSum", 11, 2, ImportCumulative<Op::kCumulativeSum>},
    {"LogCumSumExp", 29, 1, ImportLogCumSumExp},
    {"TfIdfVectorizer", 9, 1, ImportTfIdfVectorizer,
     "up to 16 tokens in an n-gram; no repeated n-gram; no weights that ngram_indexes reorders"},
    {"TopK", 6, 1, ImportTopK},
    {"Unique", 11, 1, ImportUnique},
});

}  // namespace

OperatorFamily SortingOperators() { return {"Sorting, accumulation and counting", kOperators}; }

}  // namespace granary::onnx_import
