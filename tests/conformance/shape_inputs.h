// Says which inputs of a case may be bound to constants: its shapes and axes, and never its data.
#pragma once

#include <set>
#include <string>

#include "compiler/onnx/file/model.h"

namespace granary::conformance {

// Returns the integer inputs whose values reach a shape or an axis of some node.
std::set<std::string> ShapeInputs(const onnx_import::Model& model);

}  // namespace granary::conformance
