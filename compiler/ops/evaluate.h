// Computes values at compile time, by interpreting each primitive's one definition. It is exact and
// slow (about a microsecond per operation on an element), so callers bound what they ask for.
// Each fails on a fault, such as an index out of range, and on a symbolic extent.
#pragma once

#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor_data.h"

namespace granary {

// The value of one node, other than a parameter, call or field, from the values of its inputs.
Result<TensorData> Evaluate(const Node& node, std::span<const TensorData> inputs);

// The results of a function without calls, node by node: the oracle for tests of passes.
Result<std::vector<TensorData>> Evaluate(const Function& function,
                                         std::span<const TensorData> arguments);

}  // namespace granary
