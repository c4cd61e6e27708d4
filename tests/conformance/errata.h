// Corrects the errata: those of ONNX's cases that a right answer would fail.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/tensor_data.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {

// If the case is an erratum, corrects `expected` or `tolerance` and returns what was wrong.
std::optional<std::string> CorrectCase(std::string_view name, TensorData& expected,
                                       CaseTolerance& tolerance);

}  // namespace granary::conformance
