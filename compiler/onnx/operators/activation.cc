#include "compiler/onnx/operators/activation.h"

#include <array>
#include <limits>
#include <optional>
#include <string>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {

Result<Value> Elu(const Result<Value>& x, double alpha) {
  return IfLess(x, 0.0, (Apply(Op::kExp, {x}) - 1.0) * alpha, x);
}

Result<Value> HardSigmoid(const Result<Value>& x, double alpha, double beta) {
  return Clamp((x * alpha) + beta, 0.0, 1.0);
}

Result<Value> HardSwish(const Result<Value>& x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }

Result<Value> LeakyRelu(const Result<Value>& x, double alpha) {
  return IfLess(x, 0.0, x * alpha, x);
}

Result<Value> Log1p(const Result<Value>& x) {
  // Near 0 this sum's rounding error is the whole result, so the second term adds it back.
  const Result<Value> sum = x + 1.0;
  return Apply(Op::kLog, {sum}) + ((x - (sum - 1.0)) / sum);
}

// log(1 + exp(x)), arranged so that the exponential cannot overflow.
Result<Value> Softplus(const Result<Value>& x) {
  const Result<Value> tail = Apply(Op::kExp, {Apply(Op::kNeg, {Apply(Op::kAbs, {x})})});
  return Apply(Op::kMax, {x, 0.0}) + Log1p(tail);
}

Result<Value> Softsign(const Result<Value>& x) { return x / (Apply(Op::kAbs, {x}) + 1.0); }

Result<Value> Swish(const Result<Value>& x, double alpha) {
  return x * Apply(Op::kSigmoid, {x * alpha});
}

namespace {

Result<Value> ImportRelu(NodeReader& node) { return Apply(Op::kMax, {node.Input(0), 0.0}); }
Result<Value> ImportSigmoid(NodeReader& node) { return Apply(Op::kSigmoid, {node.Input(0)}); }
Result<Value> ImportTanh(NodeReader& node) { return Apply(Op::kTanh, {node.Input(0)}); }

Result<Value> ImportClip(NodeReader& node) {
  Result<Value> x = node.Input(0);
  if (node.opset < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return Clamp(x, node.Float("min", -kLargest), node.Float("max", kLargest));
  }
  const auto bound = [&](Op op, size_t index) {
    const std::optional<Value> limit = node.OptionalInput(index);
    if (limit) x = Apply(op, {x, ConstantIfKnown(Reshape(*limit, {}))});
  };
  bound(Op::kMax, 1);
  bound(Op::kMin, 2);
  return x;
}

Result<Value> ImportLeakyRelu(NodeReader& node) {
  return LeakyRelu(node.Input(0), node.Float("alpha", 0.01F));
}

Result<Value> ImportPRelu(NodeReader& node) {
  const Value x = node.Input(0);
  Result<Value> slope = node.Input(1);
  // Before opset 7 a vector has a slope for each channel.
  if (node.opset < 7 && slope->rank() == 1) slope = AlongAxis(slope, 1, x.rank());
  return IfLess(x, 0.0, x * BroadcastableTo(slope, x.shape), x);
}

Result<Value> ImportThresholdedRelu(NodeReader& node) {
  const Value x = node.Input(0);
  return IfLess(node.Float("alpha", 1), x, x, 0.0);
}

Result<Value> ImportShrink(NodeReader& node) {
  const Value x = node.Input(0);
  const double threshold = node.Float("lambd", 0.5F);
  const double bias = node.Float("bias", 0);
  const Result<Value> real = IsInteger(x.dtype) ? Cast(x, DType::kF64) : x;
  return Cast(IfLess(real, -threshold, real + bias, IfLess(threshold, real, real - bias, 0.0)),
              x.dtype);
}

Result<Value> ImportElu(NodeReader& node) { return Elu(node.Input(0), node.Float("alpha", 1)); }

Result<Value> ImportSelu(NodeReader& node) {
  return Elu(node.Input(0), node.Float("alpha", 1.67326319F)) * node.Float("gamma", 1.05070102F);
}

Result<Value> ImportCelu(NodeReader& node) {
  const Value x = node.Input(0);
  const double alpha = node.Float("alpha", 1);
  return IfLess(x, 0.0, (Apply(Op::kExp, {x / alpha}) - 1.0) * alpha, x);
}

Result<Value> ImportHardSigmoid(NodeReader& node) {
  return HardSigmoid(node.Input(0), node.Float("alpha", 0.2F), node.Float("beta", 0.5F));
}

Result<Value> ImportHardSwish(NodeReader& node) { return HardSwish(node.Input(0)); }

Result<Value> ImportSwish(NodeReader& node) { return Swish(node.Input(0), node.Float("alpha", 1)); }

Result<Value> ImportGelu(NodeReader& node) {
  const std::string approximation = GRANARY_TRY(node.Choice("approximate", {"none", "tanh"}));
  return Apply(approximation == "tanh" ? Op::kGeluTanh : Op::kGelu, {node.Input(0)});
}

// A gated linear unit multiplies an activation of its first input by its second.
template <Result<Value> (*kImportGate)(NodeReader&)>
Result<Value> ImportGated(NodeReader& node) {
  return kImportGate(node) * EnsureShape(node.Input(1), node.Input(0).shape);
}

Result<Value> ImportSoftplus(NodeReader& node) { return Softplus(node.Input(0)); }
Result<Value> ImportSoftsign(NodeReader& node) { return Softsign(node.Input(0)); }

Result<Value> ImportMish(NodeReader& node) {
  const Value x = node.Input(0);
  return x * Apply(Op::kTanh, {Softplus(x)});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Celu", 12, 1, ImportCelu},
    {"Clip", 6, 1, ImportClip},
    {"Elu", 6, 1, ImportElu},
    {"GeGLU", 29, 2, ImportGated<ImportGelu>},
    {"Gelu", 20, 1, ImportGelu},
    {"HardSigmoid", 6, 1, ImportHardSigmoid},
    {"HardSwish", 14, 1, ImportHardSwish},
    {"LeakyRelu", 6, 1, ImportLeakyRelu},
    {"Mish", 18, 1, ImportMish},
    {"PRelu", 6, 2, ImportPRelu},
    {"Relu", 6, 1, ImportRelu},
    {"Selu", 6, 1, ImportSelu},
    {"Shrink", 9, 1, ImportShrink},
    {"Sigmoid", 6, 1, ImportSigmoid},
    {"Softplus", 6, 1, ImportSoftplus},
    {"Softsign", 6, 1, ImportSoftsign},
    {"SwiGLU", 28, 2, ImportGated<ImportSwish>},
    {"Swish", 24, 1, ImportSwish},
    {"Tanh", 6, 1, ImportTanh},
    {"ThresholdedRelu", 10, 1, ImportThresholdedRelu},
});

}  // namespace

OperatorFamily ActivationOperators() { return {"Activations", kOperators}; }

}  // namespace granary::onnx_import
