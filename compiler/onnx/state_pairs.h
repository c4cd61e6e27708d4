// Finds the inputs and outputs that the patterns of --state pair. In a pattern, `*` stands for any
// text, and each `*` of the outputs' pattern for the same text as that of the inputs'.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler/onnx/file/model.h"
#include "compiler/onnx/import.h"
#include "support/error.h"

namespace granary::onnx_import {

// Positions among a graph's inputs and outputs.
struct StatePair {
  size_t input;
  size_t output;
};

// Returns the pairs in the order of their inputs. Fails if a pattern matches no input, if an input
// that it matches has no output, or if a port would be in two pairs.
Result<std::vector<StatePair>> PairState(const ModelGraph& graph, const PortOptions& ports);

}  // namespace granary::onnx_import
