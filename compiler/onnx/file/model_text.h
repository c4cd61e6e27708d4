// Parses ONNX's text format, in which the examples and tests are written.
#pragma once

#include <string>

#include "support/error.h"

namespace granary::onnx_import {

// Returns the bytes of the .onnx file that `text` describes. A syntax error gives the line and
// column.
Result<std::string> EncodeModelText(const std::string& text);

}  // namespace granary::onnx_import
