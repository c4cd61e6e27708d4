// ONNX's text format, in which examples and tests are written.
#pragma once

#include <string>

#include "support/error.h"

namespace granary::onnx_import {

// The bytes of the .onnx file that `text` describes. An error gives the line and column.
Result<std::string> EncodeModelText(const std::string& text);

}  // namespace granary::onnx_import
