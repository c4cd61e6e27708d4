// The activations, products and convolutions that ONNX Runtime's optimisers fuse. They are taken
// apart again here, since Granary does its own fusion.
#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/activation.h"
#include "compiler/onnx/operators/matrix.h"
#include "compiler/onnx/operators/sliding_window.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

Result<Value> ImportGelu(NodeReader& node) { return Apply(Op::kGelu, {node.Input(0)}); }

template <Op kGelu>
Result<Value> ImportBiasGelu(NodeReader& node) {
  return Apply(kGelu, {AddBias(node.Input(0), node, 1)});
}

Result<Value> ImportQuickGelu(NodeReader& node) {
  return Swish(node.Input(0), node.Float("alpha", 1.702F));
}

Result<Value> ImportBiasSplitGelu(NodeReader& node) {
  const Value x = GRANARY_TRY(AddBias(node.Input(0), node, 1));
  const int64_t last = x.rank() - 1;
  const Expr half = FloorDiv(x.shape[last], 2);
  if (!node.builder.Require(Equal(half * 2, x.shape[last])))
    return Mismatch("shape {} does not split in halves", Print(x.shape));
  return SliceAxis(x, last, 0, half) * Apply(Op::kGelu, {SliceAxis(x, last, half, half)});
}

Result<Value> ImportBiasAdd(NodeReader& node) {
  const Value x = node.Input(0);
  return AddBias(x, node, 1) + WithContext("skip", EnsureShape(node.Input(2), x.shape));
}

Result<Value> ImportGemmFastGelu(NodeReader& node) {
  return Apply(Op::kGeluTanh, {AddBias(MatMul(node.Input(0), node.Input(1)), node, 2)});
}

// Returns input `index`, transposed as the attributes that end in `letter` say. A vector stays as
// it is.
Result<Value> ReadFactor(NodeReader& node, size_t index, char letter) {
  Value x = node.Input(index);
  const bool moves_batch = node.Flag(Format("transBatch{}", letter));
  const bool swaps = node.Flag(Format("trans{}", letter));
  if (x.rank() < 2) return x;
  Ints axes = AxisRange(0, x.rank());
  if (moves_batch) std::ranges::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
  if (swaps) std::swap(axes.end()[-2], axes.back());
  return Transpose(x, axes);
}

Result<Value> ImportFusedMatMul(NodeReader& node) {
  const Value a = GRANARY_TRY(ReadFactor(node, 0, 'A'));
  const Value b = GRANARY_TRY(ReadFactor(node, 1, 'B'));
  return Scale(MatMul(a, b), node.Float("alpha", 1));
}

using X = const Result<Value>&;

// An ONNX operator that can follow a product, with its attributes in alphabetical order but for
// those of Clip.
struct FusedActivation {
  std::string_view name;
  size_t parameters;
  Result<Value> (*build)(X x, const Floats& p);
};

constexpr auto kActivations = std::to_array<FusedActivation>({
    {"Clip", 2, [](X x, const Floats& p) { return Clamp(x, p[0], p[1]); }},
    {"Elu", 1, [](X x, const Floats& p) { return Elu(x, p[0]); }},
    {"HardSigmoid", 2, [](X x, const Floats& p) { return HardSigmoid(x, p[0], p[1]); }},
    {"HardSwish", 0, [](X x, const Floats&) { return HardSwish(x); }},
    {"LeakyRelu", 1, [](X x, const Floats& p) { return LeakyRelu(x, p[0]); }},
    {"Relu", 0, [](X x, const Floats&) { return Apply(Op::kMax, {x, 0.0}); }},
    {"Selu", 2, [](X x, const Floats& p) { return Elu(x, p[0]) * p[1]; }},
    {"Sigmoid", 0, [](X x, const Floats&) { return Apply(Op::kSigmoid, {x}); }},
    {"Softplus", 0, [](X x, const Floats&) { return Softplus(x); }},
    {"Softsign", 0, [](X x, const Floats&) { return Softsign(x); }},
    {"Tanh", 0, [](X x, const Floats&) { return Apply(Op::kTanh, {x}); }},
    {"ThresholdedRelu", 1, [](X x, const Floats& p) { return IfLess(p[0], x, x, 0.0); }},
});

Result<Value> Activate(NodeReader& node, X x, const Floats& parameters) {
  const std::optional<std::string> name = node.Attribute<std::string>("activation");
  if (!name) return x;
  const auto* activation = std::ranges::find(kActivations, *name, &FusedActivation::name);
  if (activation == kActivations.end()) return Fail("activation '{}' is not supported", *name);
  if (parameters.size() != activation->parameters) {
    return Fail("activation '{}' is supported with {} parameters, not {}", *name,
                activation->parameters, parameters.size());
  }
  return activation->build(x, parameters);
}

// Every activation's first parameter is alpha. Its second is beta, but for that of Selu.
Result<Value> ImportFusedGemm(NodeReader& node) {
  const bool is_selu = node.Attribute<std::string>("activation") == "Selu";
  Floats parameters;
  for (const char* name : {"activation_alpha", is_selu ? "activation_gamma" : "activation_beta"}) {
    const std::optional<float> value = node.Attribute<float>(name);
    if (!value) break;
    parameters.push_back(*value);
  }
  return Activate(node, Gemm(node, true), parameters);
}

Result<Value> ImportFusedConv(NodeReader& node) {
  Value y = GRANARY_TRY(Convolve(node, node.Input(0), node.Input(1), node.OptionalInput(2)));
  if (const std::optional<Value> residual = node.OptionalInput(3))
    y = GRANARY_TRY(y + WithContext("Z", EnsureShape(*residual, y.shape)));
  return Activate(node, y, node.Attribute<Floats>("activation_params").value_or(Floats{}));
}

// The filter has its channels last too.
Result<Value> ImportNhwcConv(NodeReader& node) {
  const Value x = GRANARY_TRY(ChannelsFirst(node.Input(0)));
  const Value filter = GRANARY_TRY(ChannelsFirst(node.Input(1)));
  return ChannelsLast(Convolve(node, x, filter, node.OptionalInput(2)));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BiasAdd", 1, 3, ImportBiasAdd},
    {"BiasGelu", 1, 2, ImportBiasGelu<Op::kGelu>},
    {"BiasSplitGelu", 1, 2, ImportBiasSplitGelu},
    {"FastGelu", 1, 1, ImportBiasGelu<Op::kGeluTanh>},
    {"FusedConv", 1, 2, ImportFusedConv, "the window has fixed extents"},
    {"FusedGemm", 1, 2, ImportFusedGemm, "no ScaledTanh or ParametricSoftplus"},
    {"FusedMatMul", 1, 2, ImportFusedMatMul},
    {"Gelu", 1, 1, ImportGelu},
    {"GemmFastGelu", 1, 2, ImportGemmFastGelu},
    {"NhwcConv", 1, 2, ImportNhwcConv, "the window has fixed extents"},
    {"QuickGelu", 1, 1, ImportQuickGelu},
    {"TransposeMatMul", 1, 2, ImportFusedMatMul},
});

}  // namespace

OperatorFamily FusedOperators() {
  return {"Fused activations, products and convolutions", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
