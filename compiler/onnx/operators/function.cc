// The operators that are expanded from ONNX's own definitions, and so need no import function.
#include <array>

#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

constexpr auto kOperators = std::to_array<Operator>({
    {"BlackmanWindow", 17, 1},
    {"CausalConvWithState", 27, 2},
    {"CenterCropPad", 18, 2, nullptr, "", ShortFloats::kKept},
    {"HammingWindow", 17, 1},
    {"HannWindow", 17, 1},
    {"LinearAttention", 27, 3},
    {"NegativeLogLikelihoodLoss", 12, 2},
    {"RotaryEmbedding", 23, 3},
    {"SoftmaxCrossEntropyLoss", 12, 2},
});

}  // namespace

Status CheckChoices(NodeReader& node) {
  GRANARY_TRY(node.Choice("reduction", {"mean", "sum", "none"}));
  GRANARY_TRY(node.Choice("activation", {"none", "silu", "swish"}));
  GRANARY_TRY(node.Choice("update_rule", {"linear", "gated", "delta", "gated_delta"}));
  return {};
}

OperatorFamily FunctionOperators() { return {"Expanded from ONNX's definitions", kOperators}; }

}  // namespace granary::onnx_import
