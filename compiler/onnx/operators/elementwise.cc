// Arithmetic, comparison, logic and conversion, element by element.
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/operators.h"
#include "compiler/onnx/spelling.h"

namespace granary::onnx_import {
namespace {

template <Op kOp>
Result<Value> Unary(NodeReader& node) {
  return Apply(kOp, {node.Input(0)});
}

template <Op kOp>
Result<Value> Binary(NodeReader& node) {
  return Apply(kOp, {node.Input(0), node.Input(1)});
}

template <Op kOp>
Result<Value> Swapped(NodeReader& node) {
  return Apply(kOp, {node.Input(1), node.Input(0)});
}

template <Op kOp>
Result<Value> Variadic(NodeReader& node) {
  const std::vector<Value> inputs = GRANARY_TRY(node.AllInputs());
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

Result<Value> ImportTan(NodeReader& node) { return Unary<Op::kSin>(node) / Unary<Op::kCos>(node); }

Result<Value> ImportSign(NodeReader& node) {
  const Value x = node.Input(0);
  if (IsUnsigned(x.dtype)) return Apply(Op::kMin, {x, 1.0});
  return IfLess(x, 0.0, -1.0, IfLess(0.0, x, 1.0, x));  // Zero and NaN stay as they are.
}

Result<Value> ImportIsInf(NodeReader& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value x = node.Input(0);
  const bool positive = node.Flag("detect_positive", true);
  const bool negative = node.Flag("detect_negative", true);
  if (positive && negative) return Apply(Op::kEqual, {Apply(Op::kAbs, {x}), kInfinity});
  if (positive || negative) return Apply(Op::kEqual, {x, positive ? kInfinity : -kInfinity});
  return Broadcast(Number(node.builder, DType::kBool, 0), x.shape);
}

Result<Value> ImportXor(NodeReader& node) { return Apply(Op::kNot, {Binary<Op::kEqual>(node)}); }

Result<Value> ImportMod(NodeReader& node) {
  if (node.Flag("fmod")) return Binary<Op::kRem>(node);
  if (IsFloat(node.Input(0).dtype)) return Fail("floats need fmod=1");
  return Binary<Op::kMod>(node);
}

// By repeated squaring, since a float would lose an integer's low bits.
Result<Value> IntegerPower(NodeReader& node) {
  constexpr double kMaxExponent = 1 << 30;
  const std::vector<double> exponent = GRANARY_TRY(node.KnownReals(1, "exponent of an integer"));
  if (exponent.size() != 1 || !(exponent[0] >= 0 && exponent[0] <= kMaxExponent) ||
      exponent[0] != std::floor(exponent[0])) {
    return Fail("the exponent of an integer must be one whole number from 0 to {}", kMaxExponent);
  }
  Result<Value> square = node.Input(0);
  const Shape shape = square->rank() == 0 ? node.Input(1).shape : square->shape;
  Result<Value> power = Broadcast(Number(node.builder, square->dtype, 1), shape);
  for (auto bits = static_cast<int64_t>(exponent[0]); bits != 0; bits /= 2) {
    if (bits % 2 != 0) power = power * square;
    square = square * square;
  }
  return power;
}

Result<Value> ImportPow(NodeReader& node) {
  const Value base = node.Input(0);
  if (!IsFloat(base.dtype)) return IntegerPower(node);
  return Apply(Op::kPow, {base, ConstantIfKnown(Cast(node.Input(1), base.dtype))});
}

Result<Value> ImportWhere(NodeReader& node) {
  return Apply(Op::kSelect, {node.Input(0), node.Input(1), node.Input(2)});
}

Result<Value> CastTo(NodeReader& node, DType dtype) {
  // These bear only on 8-bit floats, which are refused.
  node.Attribute<int64_t>("saturate");
  node.Attribute<std::string>("round_mode");
  return Cast(node.Input(0), dtype);
}

Result<Value> ImportCast(NodeReader& node) {
  const int64_t data_type = GRANARY_TRY(node.RequiredAttribute<int64_t>("to"));
  return CastTo(node, GRANARY_TRY(DTypeFromOnnx(data_type)));
}

Result<Value> ImportCastLike(NodeReader& node) { return CastTo(node, node.Input(1).dtype); }

Result<Value> ImportIdentity(NodeReader& node) { return node.Input(0); }

Result<Value> ImportDropout(NodeReader& node) {
  // These bear only on training.
  node.Attribute<float>("ratio");
  node.Attribute<int64_t>("seed");
  node.OptionalInput(1);
  if (node.OptionalInput(2) &&
      GRANARY_TRY(node.KnownReals(2, "training_mode")) != std::vector{0.0}) {
    return Fail("training is not supported");
  }
  const Value x = node.Input(0);
  if (node.WantsOutput(1)) {
    const DType mask_type = node.opset < 10 ? x.dtype : DType::kBool;
    node.SetOutput(1, GRANARY_TRY(Broadcast(Number(node.builder, mask_type, 1), x.shape)));
  }
  return x;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Abs", 7, 1, Unary<Op::kAbs>},
    {"Add", 7, 2, Binary<Op::kAdd>},
    {"And", 7, 2, Binary<Op::kAnd>},
    {"Cast", 7, 1, ImportCast},
    {"CastLike", 15, 2, ImportCastLike},
    {"Ceil", 7, 1, Unary<Op::kCeil>},
    {"Cos", 7, 1, Unary<Op::kCos>},
    {"Div", 7, 2, Binary<Op::kDiv>},
    {"Dropout", 7, 1, ImportDropout, "no training"},
    {"Equal", 7, 2, Binary<Op::kEqual>},
    {"Erf", 9, 1, Unary<Op::kErf>},
    {"Exp", 7, 1, Unary<Op::kExp>},
    {"Floor", 7, 1, Unary<Op::kFloor>},
    {"Greater", 7, 2, Swapped<Op::kLess>},
    {"GreaterOrEqual", 12, 2, Swapped<Op::kLessEqual>},
    {"Identity", 7, 1, ImportIdentity},
    {"IsInf", 10, 1, ImportIsInf},
    {"IsNaN", 9, 1, Unary<Op::kIsNan>},
    {"Less", 7, 2, Binary<Op::kLess>},
    {"LessOrEqual", 12, 2, Binary<Op::kLessEqual>},
    {"Log", 7, 1, Unary<Op::kLog>},
    {"Max", 7, 1, Variadic<Op::kMax>},
    {"Mean", 7, 1, ImportMean},
    {"Min", 7, 1, Variadic<Op::kMin>},
    {"Mod", 10, 2, ImportMod},
    {"Mul", 7, 2, Binary<Op::kMul>},
    {"Neg", 7, 1, Unary<Op::kNeg>},
    {"Not", 7, 1, Unary<Op::kNot>},
    {"Or", 7, 2, Binary<Op::kOr>},
    {"Pow", 7, 2, ImportPow, "an integer's exponent is one constant whole number"},
    {"Reciprocal", 7, 1, ImportReciprocal},
    {"Round", 11, 1, Unary<Op::kRound>},
    {"Sign", 9, 1, ImportSign},
    {"Sin", 7, 1, Unary<Op::kSin>},
    {"Sqrt", 7, 1, Unary<Op::kSqrt>},
    {"Sub", 7, 2, Binary<Op::kSub>},
    {"Sum", 7, 1, Variadic<Op::kAdd>},
    {"Tan", 7, 1, ImportTan},
    {"Where", 9, 3, ImportWhere},
    {"Xor", 7, 2, ImportXor},
});

}  // namespace

OperatorFamily ElementwiseOperators() { return {"Elementwise", kOperators}; }

}  // namespace granary::onnx_import
