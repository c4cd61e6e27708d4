// Operators that ONNX defines in terms of others. Each is expanded from that definition.
#pragma once

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Refuses an attribute's value that is none of its choices, which a definition would take for one.
Status CheckChoices(NodeReader& node);

}  // namespace granary::onnx_import
