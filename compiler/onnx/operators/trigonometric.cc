// Circular and hyperbolic functions, their inverses, Expm1 and Log1p. The formulas keep their
// relative accuracy near zero, and overflow only where the result does.
#include <array>
#include <numbers>

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// From this magnitude on, x * x + 1 rounds to x * x even in f64.
constexpr double kLarge = 1 << 28;

Result<Value> Sqrt(const Result<Value>& x) { return Apply(Op::kSqrt, {x}); }
Result<Value> Log(const Result<Value>& x) { return Apply(Op::kLog, {x}); }
Result<Value> Abs(const Result<Value>& x) { return Apply(Op::kAbs, {x}); }
Result<Value> Atan(const Result<Value>& x) { return Apply(Op::kAtan, {x}); }

// Returns log(1 + x). The quotient cancels the sum's rounding error. Unlike Log1p in activation.h,
// this accepts an infinite x.
Result<Value> LogOfOnePlus(const Result<Value>& x) {
  const Result<Value> sum = x + 1.0;
  const Result<Value> logarithm = Log(sum);
  const Result<Value> small =
      Apply(Op::kSelect, {Apply(Op::kEqual, {sum, 1.0}), x, logarithm * (x / (sum - 1.0))});
  return IfLess(x, 1.0, small, logarithm);
}

Result<Value> WithSignOf(const Value& x, const Result<Value>& magnitude) {
  return IfLess(x, 0.0, Apply(Op::kNeg, {magnitude}), magnitude);
}

Result<Value> ImportLog1p(NodeReader& node) { return LogOfOnePlus(node.Input(0)); }

// As in LogOfOnePlus, the quotient cancels a rounding error, here that of the power.
Result<Value> ImportExpm1(NodeReader& node) {
  const Value x = node.Input(0);
  const Result<Value> power = Apply(Op::kExp, {x});
  const Result<Value> plain = power - 1.0;
  const Result<Value> small =
      Apply(Op::kSelect, {Apply(Op::kEqual, {power, 1.0}), x, plain * (x / Log(power))});
  return IfLess(Abs(x), 1.0, small, plain);
}

Result<Value> ImportSin(NodeReader& node) { return Apply(Op::kSin, {node.Input(0)}); }
Result<Value> ImportCos(NodeReader& node) { return Apply(Op::kCos, {node.Input(0)}); }
Result<Value> ImportTan(NodeReader& node) { return ImportSin(node) / ImportCos(node); }
Result<Value> ImportAtan(NodeReader& node) { return Atan(node.Input(0)); }

Result<Value> ImportAsin(NodeReader& node) {
  const Value x = node.Input(0);
  return Atan(x / Sqrt((1.0 - x) * (1.0 + x)));
}

Result<Value> ImportAcos(NodeReader& node) {
  const Value x = node.Input(0);
  return Atan(Sqrt((1.0 - x) / (1.0 + x))) * 2.0;
}

Result<Value> ImportCosh(NodeReader& node) {
  const Result<Value> root = Apply(Op::kExp, {Abs(node.Input(0)) * 0.5});
  const Result<Value> rising = (root * 0.5) * root;
  return rising + (0.25 / rising);
}

Result<Value> ImportSinh(NodeReader& node) {
  return Apply(Op::kTanh, {node.Input(0)}) * ImportCosh(node);
}

Result<Value> ImportAsinh(NodeReader& node) {
  const Value x = node.Input(0);
  const Result<Value> size = Abs(x);
  const Result<Value> square = x * x;
  const Result<Value> moderate = LogOfOnePlus(size + (square / (Sqrt(square + 1.0) + 1.0)));
  return WithSignOf(x, IfLess(size, kLarge, moderate, Log(size) + std::numbers::ln2));
}

Result<Value> ImportAcosh(NodeReader& node) {
  const Value x = node.Input(0);
  const Result<Value> excess = x - 1.0;
  const Result<Value> moderate = LogOfOnePlus(excess + (Sqrt(excess) * Sqrt(x + 1.0)));
  return IfLess(x, kLarge, moderate, Log(x) + std::numbers::ln2);
}

Result<Value> ImportAtanh(NodeReader& node) {
  const Value x = node.Input(0);
  const Result<Value> size = Abs(x);
  return WithSignOf(x, LogOfOnePlus((size + size) / (1.0 - size)) * 0.5);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Acos", 7, 1, ImportAcos},
    {"Acosh", 9, 1, ImportAcosh},
    {"Asin", 7, 1, ImportAsin},
    {"Asinh", 9, 1, ImportAsinh},
    {"Atan", 7, 1, ImportAtan},
    {"Atanh", 9, 1, ImportAtanh},
    {"Cos", 7, 1, ImportCos},
    {"Cosh", 9, 1, ImportCosh},
    {"Expm1", 29, 1, ImportExpm1},
    {"Log1p", 29, 1, ImportLog1p},
    {"Sin", 7, 1, ImportSin},
    {"Sinh", 9, 1, ImportSinh},
    {"Tan", 7, 1, ImportTan},
});

}  // namespace

OperatorFamily TrigonometricOperators() { return {"Trigonometry and other functions", kOperators}; }

}  // namespace granary::onnx_import
