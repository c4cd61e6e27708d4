// Two things about a model show only once it has been imported: which axes of one name must agree
// (frontend/namesakes.h), and which ranks suit the nodes that have to guess (operators/guesses.h).
// So the model is imported again until they are settled. Most models need one attempt or two.
#pragma once

#include "compiler/onnx/attempt.h"

namespace granary::onnx_import {

// Returns the best attempt. The search is bounded, as docs/limits.md says.
Attempt Settle(const ImportRequest& request);

}  // namespace granary::onnx_import
