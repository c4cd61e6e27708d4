// ONNX's operators for classical machine learning, which scikit-learn's converter writes.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

// Returns this folder's families, in the order in which the manual lists them.
std::vector<OperatorFamily> MlFamilies();

// Each family's file defines one of these.
OperatorFamily FeatureOperators();
OperatorFamily LinearOperators();
OperatorFamily TreeOperators();

}  // namespace granary::onnx_import
