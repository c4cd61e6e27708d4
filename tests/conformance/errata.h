// The cases that a right answer fails.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/tensor_data.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {

// If the case is one of them, corrects it, and says what was wrong.
std::optional<std::string> CorrectCase(std::string_view name, TensorData& expected,
                                       Tolerance& tolerance);

}  // namespace granary::conformance
