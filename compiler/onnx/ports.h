// Applies --state and --last-position to a model that has been imported.
#pragma once

#include <span>

#include "compiler/onnx/import.h"
#include "compiler/onnx/state_pairs.h"

namespace granary::onnx_import {

// The parameters and results of `pairs` must be the last ones of the model, in that order. Fails if
// an output cannot be its input's next value, or has no last position.
Status ApplyPortOptions(const ModelGraph& graph, const PortOptions& ports,
                        std::span<const StatePair> pairs, ImportedModel& model);

}  // namespace granary::onnx_import
