#include "compiler/onnx/microsoft/microsoft.h"

namespace granary::onnx_import {

std::vector<OperatorFamily> MicrosoftFamilies() {
  return {MultiHeadAttentionOperators(),
          GroupQueryAttentionOperators(),
          RotaryOperators(),
          RelativePositionOperators(),
          EmbeddingOperators(),
          FusedNormOperators(),
          SimplifiedNormOperators(),
          FusedOperators(),
          ExpertOperators(),
          BlockQuantizedOperators(),
          QLinearOperators(),
          DynamicallyQuantizedOperators()};
}

}  // namespace granary::onnx_import
