#include "compiler/onnx/ml/ml.h"

namespace granary::onnx_import {

std::vector<OperatorFamily> MlFamilies() {
  return {TreeOperators(), LinearOperators(), FeatureOperators()};
}

}  // namespace granary::onnx_import
