// The cases whose expected output is further from the exact answer than ONNX's tolerance allows.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/tensor_data.h"

namespace granary::conformance {

// If the case is one of them, puts the exact values in, and says what was wrong.
std::optional<std::string> CorrectExpectedOutput(std::string_view name, TensorData& expected);

}  // namespace granary::conformance
