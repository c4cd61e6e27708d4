#include "compiler/onnx/ml/ml.h"

namespace granary::onnx_import {

std::vector<OperatorFamily> MlFamilies() { return {}; }

}  // namespace granary::onnx_import
