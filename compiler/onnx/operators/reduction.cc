// Reductions over axes.
#include <array>
#include <limits>
#include <optional>

#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// A reducer keeps the reduced axes, with extent 1.
using Reducer = Result<Value> (*)(const Value& x, const Ints& axes);

template <Op kOp>
Result<Value> Plain(const Value& x, const Ints& axes) {
  return Reduce(kOp, x, axes);
}

Result<Value> Average(const Value& x, const Ints& axes) { return Mean(x, axes); }

Result<Value> SumOfSquares(const Value& x, const Ints& axes) {
  return Reduce(Op::kReduceSum, x * x, axes);
}

Result<Value> L1Norm(const Value& x, const Ints& axes) {
  return Reduce(Op::kReduceSum, Apply(Op::kAbs, {x}), axes);
}

Result<Value> L2Norm(const Value& x, const Ints& axes) {
  return Apply(Op::kSqrt, {SumOfSquares(x, axes)});
}

Result<Value> LogSum(const Value& x, const Ints& axes) {
  return Apply(Op::kLog, {Reduce(Op::kReduceSum, x, axes)});
}

// Subtracts the maximum so that nothing overflows, unless it is infinite and would produce a NaN.
Result<Value> LogSumExp(const Value& x, const Ints& axes) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Result<Value> maximum = Reduce(Op::kReduceMax, x, axes);
  const Result<Value> shift = IfLess(Apply(Op::kAbs, {maximum}), kInfinity, maximum, 0.0);
  return LogSum(GRANARY_TRY(Apply(Op::kExp, {x - shift})), axes) + shift;
}

// Adapts a reducer that needs floats. Integers are computed in f64, and the result is truncated.
template <Reducer kReducer>
Result<Value> InFloats(const Value& x, const Ints& axes) {
  return Cast(kReducer(GRANARY_TRY(IsInteger(x.dtype) ? Cast(x, DType::kF64) : x), axes), x.dtype);
}

template <Reducer kReducer, int64_t kAxesAreInputSince = 18>
Result<Value> ImportReduction(NodeReader& node) {
  const Value x = node.Input(0);
  const Ints given = GRANARY_TRY(node.IntsOf("axes", 1, kAxesAreInputSince)).value_or(Ints{});
  const bool none_means_none =
      node.opset >= kAxesAreInputSince && node.Flag("noop_with_empty_axes");
  const Ints axes = given.empty() && !none_means_none ? AxisRange(0, x.rank())
                                                      : GRANARY_TRY(ResolveAxes(given, x.rank()));
  Result<Value> reduced = kReducer(x, axes);
  return node.Flag("keepdims", true) ? reduced : RemoveAxes(reduced, axes);
}

// Returns the first or last index of the minimum or maximum. As in NumPy, a NaN always wins.
template <Op kOp>
Result<Value> ImportArgExtreme(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  const Expr& extent = x.shape[axis];
  if (!node.builder.Require(Less(0, extent))) return Mismatch("axis {} is empty", axis);
  Result<Value> is_extreme = Apply(Op::kEqual, {x, Reduce(kOp, x, {axis})});
  if (IsFloat(x.dtype)) is_extreme = Apply(Op::kOr, {is_extreme, Apply(Op::kIsNan, {x})});
  const bool wants_last = node.Flag("select_last_index");
  const Result<Value> positions = AlongAxis(Iota(node.builder, extent), axis, x.rank());
  const Result<Value> candidates =
      Apply(Op::kSelect, {is_extreme, positions, Integer(node.builder, wants_last ? 0 : extent)});
  Result<Value> best = Reduce(wants_last ? Op::kReduceMax : Op::kReduceMin, candidates, {axis});
  return node.Flag("keepdims", true) ? best : RemoveAxes(best, {axis});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ArgMax", 6, 1, ImportArgExtreme<Op::kReduceMax>},
    {"ArgMin", 6, 1, ImportArgExtreme<Op::kReduceMin>},
    {"ReduceL1", 6, 1, ImportReduction<L1Norm>},
    {"ReduceL2", 6, 1, ImportReduction<InFloats<L2Norm>>},
    {"ReduceLogSum", 6, 1, ImportReduction<InFloats<LogSum>>},
    {"ReduceLogSumExp", 6, 1, ImportReduction<InFloats<LogSumExp>>},
    {"ReduceMax", 6, 1, ImportReduction<Plain<Op::kReduceMax>>},
    {"ReduceMean", 6, 1, ImportReduction<Average>},
    {"ReduceMin", 6, 1, ImportReduction<Plain<Op::kReduceMin>>},
    {"ReduceProd", 6, 1, ImportReduction<Plain<Op::kReduceProduct>>},
    {"ReduceSum", 6, 1, ImportReduction<Plain<Op::kReduceSum>, 13>},
    {"ReduceSumSquare", 6, 1, ImportReduction<SumOfSquares>},
});

}  // namespace

OperatorFamily ReductionOperators() { return {"Reductions", kOperators}; }

}  // namespace granary::onnx_import
