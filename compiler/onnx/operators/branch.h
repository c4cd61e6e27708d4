// ONNX's If.
#pragma once

#include "compiler/onnx/operators/node_reader.h"

namespace granary::onnx_import {

// Imports one branch alone, inline, if the condition is known. It does so too, with a check of the
// condition at run time, if the other branch cannot fit its shapes or gives other ranks.
Result<AnyValues> ImportIf(NodeReader& node);

}  // namespace granary::onnx_import
