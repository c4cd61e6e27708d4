// The operators that are expanded from ONNX's own definitions, and so need no import function.
// The ONNX library that we link may be older than the opsets that we read. An operator that has
// changed since needs an import function, and a conformance test fails until it has one.
#include <array>

#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

constexpr auto kOperators = std::to_array<Operator>({
    {"CenterCropPad", 18, 2, nullptr, "", ShortFloats::kKept},
    {"NegativeLogLikelihoodLoss", 12, 2},
    {"RotaryEmbedding", 23, 3},
    {"SoftmaxCrossEntropyLoss", 12, 2},
});

}  // namespace

Status CheckChoices(NodeReader& node) {
  GRANARY_TRY(node.Choice("reduction", {"mean", "sum", "none"}));
  return {};
}

OperatorFamily FunctionOperators() { return {"Expanded from ONNX's definitions", kOperators}; }

}  // namespace granary::onnx_import
