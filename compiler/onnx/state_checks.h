// A caller who forgets what a cache holds would get wrong outputs without an error, since a model
// takes any positions, and often any mask that is long enough. So a model with a cache checks both.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace granary::onnx_import {

// Adds the checks for a cache that has `length` positions after the run. `inputs` are the
// parameters that are not state, and `namesakes` those of their extents that the model gives the
// same name as that length.
void CheckAgainstCache(Function& function, std::span<const NodeId> inputs, const Expr& length,
                       std::span<const Expr> namesakes);

}  // namespace granary::onnx_import
