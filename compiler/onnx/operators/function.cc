// Operators that ONNX defines in terms of others. Each is expanded from that definition.
#include <array>

#include "compiler/onnx/operators.h"

namespace granary::onnx_import {
namespace {

constexpr auto kOperators = std::to_array<Operator>({
    {"AffineGrid", 20, 2},
    {"Attention", 23, 3},
    {"BlackmanWindow", 17, 1},
    {"CausalConvWithState", 27, 2},
    {"CenterCropPad", 18, 2, nullptr, "", ShortFloats::kKept},
    {"HammingWindow", 17, 1},
    {"HannWindow", 17, 1},
    {"LinearAttention", 27, 3},
    {"MeanVarianceNormalization", 9, 1},
    {"NegativeLogLikelihoodLoss", 12, 2},
    {"RotaryEmbedding", 23, 3},
    {"SoftmaxCrossEntropyLoss", 12, 2},
});

}  // namespace

OperatorFamily FunctionOperators() { return {"Expanded from ONNX's definitions", kOperators}; }

}  // namespace granary::onnx_import
