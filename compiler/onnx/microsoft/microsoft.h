// ONNX Runtime's own operators, which its optimisers, quantisers and model builders write.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// Returns this folder's families, in the order in which the manual lists them.
std::vector<OperatorFamily> MicrosoftFamilies();

// Each family's file defines one of these.
OperatorFamily BlockQuantizedOperators();
OperatorFamily DynamicallyQuantizedOperators();
OperatorFamily EmbeddingOperators();
OperatorFamily ExpertOperators();
OperatorFamily FusedNormOperators();
OperatorFamily FusedOperators();
OperatorFamily GroupQueryAttentionOperators();
OperatorFamily MultiHeadAttentionOperators();
OperatorFamily QLinearOperators();
OperatorFamily RelativePositionOperators();
OperatorFamily RotaryOperators();
OperatorFamily SimplifiedNormOperators();

}  // namespace granary::onnx_import
