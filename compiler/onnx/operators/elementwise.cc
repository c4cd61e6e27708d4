// Arithmetic, comparison, logic and conversion, element by element.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

template <Op kOp>
Result<Value> Unary(NodeReader& node) {
  return Apply(kOp, {node.Input(0)});
}

// Before opset 7 the second operand broadcasts only on request, and may be aligned at any axis of
// the first.
Result<Value> SecondOperand(NodeReader& node) {
  Value b = node.Input(1);
  if (node.opset >= 7) return b;
  const Value a = node.Input(0);
  const int64_t spare = a.rank() - b.rank();
  const int64_t given = node.Int("axis", spare);
  if (!node.Flag("broadcast")) return EnsureShape(b, a.shape);
  const int64_t axis = given < 0 ? given + a.rank() : given;
  if (axis < 0 || axis > spare) return Mismatch("the second input does not fit at axis {}", given);
  return BroadcastableTo(InsertAxes(b, AxisRange(b.rank(), a.rank() - axis)), a.shape);
}

template <Op kOp>
Result<Value> Binary(NodeReader& node) {
  return Apply(kOp, {node.Input(0), SecondOperand(node)});
}

template <Op kOp>
Result<Value> Swapped(NodeReader& node) {
  return Apply(kOp, {SecondOperand(node), node.Input(0)});
}

// The logical operators share their primitives with the bitwise ones, which also accept integers.
template <Result<Value> (*kImport)(NodeReader&)>
Result<Value> Logical(NodeReader& node) {
  const DType dtype = node.Input(0).dtype;
  if (dtype != DType::kBool) return Fail("it takes bools, not {}", Name(dtype));
  return kImport(node);
}

template <Op kOp>
Result<Value> Variadic(NodeReader& node) {
  Values inputs = GRANARY_TRY(node.AllInputs());
  // Broadcasting them all at once keeps each input one view away from the result.
  GRANARY_TRY(UnifyShapes(kOp, 0, inputs));
  Result<Value> result = inputs[0];
  for (size_t index = 1; index < inputs.size(); ++index)
    result = Apply(kOp, {result, inputs[index]});
  return result;
}

Result<Value> ImportMean(NodeReader& node) {
  const auto count = static_cast<double>(GRANARY_TRY(node.AllInputs()).size());
  return Variadic<Op::kAdd>(node) / count;
}

Result<Value> ImportReciprocal(NodeReader& node) { return 1.0 / node.Input(0); }

Result<Value> ImportSign(NodeReader& node) {
  const Value x = node.Input(0);
  if (IsUnsigned(x.dtype)) return Apply(Op::kMin, {x, 1.0});
  return IfLess(x, 0.0, -1.0, IfLess(0.0, x, 1.0, x));  // Zero and NaN stay as they are.
}

// IsInf and IsNaN take 8-bit floats too.
Result<Value> Decoded(const Value& x) { return IsEncoded(x.dtype) ? Cast(x, DType::kF32) : x; }

Result<Value> ImportIsNan(NodeReader& node) { return Apply(Op::kIsNan, {Decoded(node.Input(0))}); }

Result<Value> ImportIsInf(NodeReader& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value x = GRANARY_TRY(Decoded(node.Input(0)));
  const bool positive = node.Flag("detect_positive", true);
  const bool negative = node.Flag("detect_negative", true);
  if (positive && negative) return Apply(Op::kEqual, {Apply(Op::kAbs, {x}), kInfinity});
  if (positive || negative) return Apply(Op::kEqual, {x, positive ? kInfinity : -kInfinity});
  return Broadcast(Number(node.builder, DType::kBool, 0), x.shape);
}

Result<Value> ImportBitShift(NodeReader& node) {
  GRANARY_TRY(node.RequiredAttribute<std::string>("direction"));
  const bool is_left = GRANARY_TRY(node.Choice("direction", {"LEFT", "RIGHT"})) == "LEFT";
  const Op op = is_left ? Op::kShiftLeft : Op::kShiftRight;
  const Value x = node.Input(0);
  if (!IsSigned(x.dtype)) return Apply(op, {x, node.Input(1)});

  // Read as unsigned, a negative amount is more than the width, which is how ONNX treats it.
  const DType bits = std::ranges::find_if(kDTypes, [&](const DTypeInfo& type) {
                       return IsUnsigned(type.key) && type.bits == BitSize(x.dtype);
                     })->key;
  const auto shifted = [&](const Result<Value>& integer) {
    return Cast(Apply(op, {Cast(integer, bits), Cast(node.Input(1), bits)}), x.dtype);
  };
  if (is_left) return shifted(x);
  return IfLess(x, 0.0, Apply(Op::kNot, {shifted(Apply(Op::kNot, {x}))}), shifted(x));
}

Result<Value> ImportMod(NodeReader& node) {
  if (node.Flag("fmod")) return Binary<Op::kRem>(node);
  if (!IsFloat(node.Input(0).dtype)) return Binary<Op::kMod>(node);
  if (node.opset < 28) return Fail("before opset 28, floats need fmod=1");
  // The result takes the divisor's sign, even if it is zero.
  const Value divisor = node.Input(1);
  const Result<Value> rest = Binary<Op::kRem>(node);
  const Result<Value> size = Apply(Op::kAbs, {rest});
  return IfLess(divisor, 0.0, IfLess(0.0, rest, rest + divisor, Apply(Op::kNeg, {size})),
                IfLess(rest, 0.0, rest + divisor, size));
}

// Uses repeated squaring, because going through a float would lose an integer's low bits.
Result<Value> IntegerPower(const Value& base, const Result<Value>& given) {
  const Result<Value> exponent = ConstantIfKnown(Cast(given, DType::kI64));
  // Above this exponent every base but 0, 1 and -1 overflows, and those need only its parity.
  constexpr int64_t kLargest = 63;
  const Result<Value> size = Apply(Op::kAbs, {exponent});
  const Result<Value> bits =
      IfLess(size, double{kLargest}, size, Apply(Op::kAnd, {size, 1.0}) + double{kLargest - 1});
  Result<Value> square = base;
  Result<Value> power = Number(*base.builder, base.dtype, 1);
  const std::optional<std::vector<Expr>> known = base.builder->Elements(GRANARY_TRY(bits));
  const int64_t most =
      known && known->size() == 1 ? known->front().AsInteger().value_or(kLargest) : kLargest;
  for (int64_t bit = 1; bit <= most; bit *= 2) {
    if (bit > 1) square = square * square;
    power = power * IfLess(0.0, Apply(Op::kAnd, {bits, static_cast<double>(bit)}), square, 1.0);
  }
  // For a negative exponent the reciprocal is truncated to an integer, and that of zero faults.
  const Result<Value> reciprocal = 1.0 / IfLess(exponent, 0.0, base, 1.0);
  return power * Apply(Op::kAbs, {reciprocal});
}

Result<Value> ImportPow(NodeReader& node) {
  const Value base = node.Input(0);
  const Value exponent = GRANARY_TRY(SecondOperand(node));
  if (IsInteger(base.dtype) && IsInteger(exponent.dtype)) return IntegerPower(base, exponent);
  const DType real = IsInteger(base.dtype) ? DType::kF64 : base.dtype;
  return Cast(Apply(Op::kPow, {Cast(base, real), ConstantIfKnown(Cast(exponent, real))}),
              base.dtype);
}

Result<Value> ImportWhere(NodeReader& node) {
  return Apply(Op::kSelect, {node.Input(0), node.Input(1), node.Input(2)});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Abs", 6, 1, Unary<Op::kAbs>},
    {"Add", 6, 2, Binary<Op::kAdd>},
    {"And", 6, 2, Logical<Binary<Op::kAnd>>},
    {"BitShift", 11, 2, ImportBitShift},
    {"BitwiseAnd", 18, 2, Binary<Op::kAnd>},
    {"BitwiseNot", 18, 1, Unary<Op::kNot>},
    {"BitwiseOr", 18, 2, Binary<Op::kOr>},
    {"BitwiseXor", 18, 2, Binary<Op::kXor>},
    {"Ceil", 6, 1, Unary<Op::kCeil>},
    {"Div", 6, 2, Binary<Op::kDiv>},
    {"Equal", 6, 2, Binary<Op::kEqual>},
    {"Erf", 9, 1, Unary<Op::kErf>},
    {"Exp", 6, 1, Unary<Op::kExp>},
    {"Floor", 6, 1, Unary<Op::kFloor>},
    {"Greater", 6, 2, Swapped<Op::kLess>},
    {"GreaterOrEqual", 12, 2, Swapped<Op::kLessEqual>},
    {"IsInf", 10, 1, ImportIsInf},
    {"IsNaN", 9, 1, ImportIsNan},
    {"Less", 6, 2, Binary<Op::kLess>},
    {"LessOrEqual", 12, 2, Binary<Op::kLessEqual>},
    {"Log", 6, 1, Unary<Op::kLog>},
    {"Max", 6, 1, Variadic<Op::kMax>},
    {"Mean", 6, 1, ImportMean},
    {"Min", 6, 1, Variadic<Op::kMin>},
    {"Mod", 10, 2, ImportMod},
    {"Mul", 6, 2, Binary<Op::kMul>},
    {"Neg", 6, 1, Unary<Op::kNeg>},
    {"Not", 6, 1, Logical<Unary<Op::kNot>>},
    {"Or", 6, 2, Logical<Binary<Op::kOr>>},
    {"Pow", 6, 2, ImportPow},
    {"Reciprocal", 6, 1, ImportReciprocal},
    {"Round", 11, 1, Unary<Op::kRound>},
    {"Sign", 9, 1, ImportSign},
    {"Sqrt", 6, 1, Unary<Op::kSqrt>},
    {"Sub", 6, 2, Binary<Op::kSub>},
    {"Sum", 6, 1, Variadic<Op::kAdd>},
    {"Where", 9, 3, ImportWhere, "", ShortFloats::kKept},
    {"Xor", 6, 2, Logical<Binary<Op::kXor>>},
});

}  // namespace

OperatorFamily ElementwiseOperators() { return {"Elementwise", kOperators}; }

}  // namespace granary::onnx_import
