// Operators that sort a line of elements, accumulate along it or count what is in it.
#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/extents.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/ngrams.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// Moves each element one place on along `axis`, with `fill` in the first place.
Result<Value> Delay(const Result<Value>& x, int64_t axis, double fill) {
  const Shape shape = GRANARY_TRY(x).shape;
  Attributes pad{.before = Shape(shape.size(), 0), .after = Shape(shape.size(), 0)};
  pad.before[axis] = 1;
  return SliceAxis(GRANARY_TRY(Apply(Op::kPad, {x, fill}, pad)), axis, 0, shape[axis]);
}

// `x` as [before, along, after] an axis that is known only at run time.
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

Result<Value> ImportTopK(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  const std::optional<Value> given = node.opset < 10 ? std::nullopt : node.OptionalInput(1);
  if (node.opset >= 10 && !given) return Fail("input 1 (K) is missing");
  const Expr k = given ? GRANARY_TRY(WithContext("K", node.builder.Extent(*given)))
                       : Expr(GRANARY_TRY(node.RequiredAttribute<int64_t>("k")));
  if (node.opset >= 11) node.Flag("sorted");  // Without it, any order will do.
  const bool descends = node.opset < 11 || node.Flag("largest", true);
  const Value order = GRANARY_TRY(Apply(Op::kArgSort, {x}, {.axis = axis, .descends = descends}));
  const Value best = GRANARY_TRY(SliceAxis(order, axis, 0, k));
  node.SetOutput(1, best);
  return Apply(Op::kGatherElements, {x, best}, {.axis = axis});
}

// A matrix with one row for each position along `axis`, in a type that can be sorted.
Result<Value> RowsAlong(const Value& x, int64_t axis) {
  Ints axes = AxisRange(0, x.rank());
  std::ranges::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Value turned = GRANARY_TRY(Transpose(x, axes));
  return Reshape(Cast(turned, x.dtype == DType::kBool ? DType::kU8 : x.dtype),
                 {turned.shape[0], ElementCount(std::span(turned.shape).subspan(1))});
}

// The stable lexicographic order of a matrix's rows: a sort by each column, from the last.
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

// Whether each row differs from the one before it. All NaNs count as one value.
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
  Value firsts = GRANARY_TRY(Take(order, TruePositions(starts_run)));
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

constexpr auto kOperators = std::to_array<Operator>({
    {"CumProd", 26, 2, ImportCumulative<Op::kCumulativeProduct>},
    {"CumSum", 11, 2, ImportCumulative<Op::kCumulativeSum>},
    {"TfIdfVectorizer", 9, 1, ImportTfIdfVectorizer,
     "up to 16 tokens in an n-gram; no weights that ngram_indexes reorders"},
    {"TopK", 6, 1, ImportTopK},
    {"Unique", 11, 1, ImportUnique},
});

}  // namespace

OperatorFamily SortingOperators() { return {"Sorting, accumulation and counting", kOperators}; }

}  // namespace granary::onnx_import
