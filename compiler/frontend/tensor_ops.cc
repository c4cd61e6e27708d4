#include "compiler/frontend/tensor_ops.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/shape_checks.h"
#include "ir/expr/scalar.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::frontend {
namespace {

Result<Value> ScalarConstant(GraphBuilder& builder, DType dtype, Scalar scalar) {
  std::string bytes(ByteSize(dtype), '\0');
  WriteScalar(dtype, bytes.data(), 0, scalar);
  return Constant(builder, {dtype, {}, SharedBytes::Own(std::move(bytes))});
}

// The extent of a concatenation has a term for each distinct extent that it joins. Where those are
// many, this joins the inputs in groups and gives each group's extent a variable, until few remain.
Result<Values> InFewGroups(Values inputs, int64_t axis) {
  // A group is too large to be fused, since a kernel would otherwise take in the whole tree.
  constexpr size_t kMaxTerms = 32;
  std::set<Expr> terms;
  for (const Value& input : inputs) {
    if (axis < 0 || axis >= input.rank()) return inputs;  // Shape inference refuses it.
    if (!input.shape[axis].AsInteger()) terms.insert(input.shape[axis]);
  }
  if (terms.size() <= kMaxTerms) return inputs;
  Values groups;
  for (const auto& members : inputs | std::views::chunk(kMaxTerms)) {
    const Value group =
        GRANARY_TRY(Apply(Op::kConcat, {members.begin(), members.end()}, {.axis = axis}));
    Shape shape = group.shape;
    shape[axis] = GRANARY_TRY(group.builder->Alias(shape[axis]));
    groups.push_back(GRANARY_TRY(Reshape(group, shape)));  // No kernel then sees the long sum.
  }
  return InFewGroups(std::move(groups), axis);
}

}  // namespace

Result<Value> Apply(Op op, const std::vector<Operand>& operands, Attributes attributes) {
  const Value* last = nullptr;
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<Result<Value>>(&operand)) {
      if (!*value) return *value;
      last = &**value;
    }
  }
  GRANARY_CHECK(last != nullptr);
  Values inputs;
  for (const Operand& operand : operands) {
    const auto* number = std::get_if<double>(&operand);
    inputs.push_back(number != nullptr ? GRANARY_TRY(Number(*last->builder, last->dtype, *number))
                                       : *std::get<Result<Value>>(operand));
  }
  Node node{.op = op, .attributes = std::move(attributes)};
  GRANARY_TRY(UnifyShapes(op, node.attributes.axis, inputs));
  if (op == Op::kConcat) inputs = GRANARY_TRY(InFewGroups(std::move(inputs), node.attributes.axis));
  for (const Value& input : inputs) node.inputs.push_back(input.id);
  return last->builder->Add(std::move(node));
}

Result<Value> operator+(const Operand& a, const Operand& b) { return Apply(Op::kAdd, {a, b}); }
Result<Value> operator-(const Operand& a, const Operand& b) { return Apply(Op::kSub, {a, b}); }
Result<Value> operator*(const Operand& a, const Operand& b) { return Apply(Op::kMul, {a, b}); }
Result<Value> operator/(const Operand& a, const Operand& b) { return Apply(Op::kDiv, {a, b}); }

Result<Value> Clamp(const Operand& x, const Operand& low, const Operand& high) {
  return Apply(Op::kMin, {Apply(Op::kMax, {x, low}), high});
}

Result<Value> IfLess(const Operand& a, const Operand& b, const Operand& if_less,
                     const Operand& otherwise) {
  return Apply(Op::kSelect, {Apply(Op::kLess, {a, b}), if_less, otherwise});
}

Result<Value> Constant(GraphBuilder& builder, TensorData data) {
  return builder.Add({.op = Op::kConstant, .data = std::move(data)});
}

Result<Value> Number(GraphBuilder& builder, DType dtype, double number) {
  if (IsEncoded(dtype)) return Encode(Number(builder, DType::kF64, number), dtype);
  const Scalar scalar = ConvertScalar(DType::kF64, dtype, Scalar::Real(number));
  if (!IsFloat(dtype) && ConvertScalar(dtype, DType::kF64, scalar).real() != number) {
    return Fail("it needs the number {}, which type {} does not hold", number, Name(dtype));
  }
  return ScalarConstant(builder, dtype, scalar);
}

Result<Value> Iota(GraphBuilder& builder, const Expr& count) {
  return builder.Add({.op = Op::kIota, .attributes = {.shape = {count}}});
}

Result<Value> IntegerVector(GraphBuilder& builder, const std::vector<Expr>& integers) {
  Shape values;
  for (const Expr& integer : integers) values.push_back(Simplify(integer));
  if (const std::optional<Ints> known = StaticExtents(values)) {
    return Constant(builder, TensorData::Of(DType::kI64, {std::ssize(values)}, *known));
  }
  return builder.Add({.op = Op::kIntegers, .attributes = {.values = values}});
}

Result<Value> Integer(GraphBuilder& builder, const Expr& integer, DType dtype) {
  if (const std::optional<int64_t> known = Simplify(integer).AsInteger();
      known && !IsEncoded(dtype)) {
    return ScalarConstant(builder, dtype, ConvertScalar(DType::kI64, dtype, {*known}));
  }
  return Cast(Reshape(IntegerVector(builder, {integer}), {}), dtype);
}

Result<Value> Cast(const Result<Value>& x, DType dtype) {
  if (!x || x->dtype == dtype) return x;
  if (IsEncoded(dtype)) return Encode(x, dtype);
  return IsEncoded(x->dtype) ? Decode(x, dtype) : Apply(Op::kCast, {x}, {.dtype = dtype});
}

Result<Value> BitCast(const Result<Value>& x, DType dtype) {
  return !x || x->dtype == dtype ? x : Apply(Op::kBitCast, {x}, {.dtype = dtype});
}

Result<Value> Reshape(const Result<Value>& x, const Shape& shape) {
  return !x || x->shape == shape ? x : Apply(Op::kReshape, {x}, {.shape = shape});
}

Result<Value> Transpose(const Result<Value>& x, const Ints& axes) {
  return !x || axes == AxisRange(0, x->rank()) ? x : Apply(Op::kTranspose, {x}, {.axes = axes});
}

Result<Value> Widened(const Result<Value>& x) {
  return x && IsShortFloat(x->dtype) ? Cast(x, DType::kF32) : x;
}

Result<Value> Rounded(const Result<Value>& x, DType dtype) {
  if (!x || x->dtype != DType::kF32 || !IsShortFloat(dtype)) return Cast(x, dtype);
  return Apply(Op::kCast, {x}, {.dtype = dtype, .is_implicit = true});
}

Result<Value> InsertAxes(const Result<Value>& x, const Ints& axes) {
  const Shape kept = GRANARY_TRY(x).shape;
  Shape shape;
  auto next = kept.begin();
  for (const int64_t axis : AxisRange(0, std::ssize(kept) + std::ssize(axes))) {
    shape.push_back(std::ranges::contains(axes, axis) ? Expr(1) : *next++);
  }
  return Reshape(x, shape);
}

Result<Value> RemoveAxes(const Result<Value>& x, const Ints& axes) {
  const Shape all = GRANARY_TRY(x).shape;
  Shape shape;
  for (const int64_t axis : AxisRange(0, std::ssize(all))) {
    if (!std::ranges::contains(axes, axis)) {
      shape.push_back(all[axis]);
    } else if (!x->builder->Require(Equal(all[axis], 1))) {
      return Mismatch("axis {} of shape {} does not have extent 1", axis, Print(all));
    }
  }
  return Reshape(x, shape);
}

Result<Value> AlongAxis(const Result<Value>& vector, int64_t axis, int64_t rank) {
  return InsertAxes(vector, AxisRange(1, rank - axis));
}

Result<Value> SliceAxis(const Value& x, int64_t axis, const Expr& start, const Expr& count) {
  Attributes slice{.shape = x.shape, .starts = Shape(x.rank(), 0), .steps = Ints(x.rank(), 1)};
  slice.starts[axis] = start;
  slice.shape[axis] = count;
  return slice.shape == x.shape && start == 0 ? x : Apply(Op::kSlice, {x}, slice);
}

Result<Value> Reduce(Op op, const Result<Value>& x, Ints axes) {
  std::ranges::sort(axes);
  return axes.empty() ? x : Apply(op, {x}, {.axes = axes});
}

Result<Value> Mean(const Result<Value>& x, const Ints& axes) {
  const Shape shape = GRANARY_TRY(x).shape;
  if (IsFloat(x->dtype)) return Reduce(Op::kReduceMean, x, axes);
  Expr count = 1;
  for (const int64_t axis : axes) count = count * shape[axis];
  const Result<Value> sum = Reduce(Op::kReduceSum, x, axes);
  return sum / Integer(*x->builder, count, x->dtype);
}

Result<Value> PerChannel(const Value& vector, const Value& x) {
  if (x.rank() < 2) return Mismatch("the input has rank {}, and so no channels", x.rank());
  return AlongAxis(
      WithContext("it needs one element for each channel", EnsureShape(vector, {x.shape[1]})), 1,
      x.rank());
}

}  // namespace granary::frontend
