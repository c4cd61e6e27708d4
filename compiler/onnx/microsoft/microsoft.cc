#include "compiler/onnx/microsoft/microsoft.h"

namespace granary::onnx_import {

std::vector<OperatorFamily> MicrosoftFamilies() {
  return {BlockQuantizedOperators(), QLinearOperators(), DynamicallyQuantizedOperators()};
}

}  // namespace granary::onnx_import
