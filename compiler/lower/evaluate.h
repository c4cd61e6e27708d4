// Computes values at compile time, by interpreting each primitive's one definition. It is exact and
// slow (about a microsecond per operation on an element), so callers bound what they ask for.
// Each fails on a fault, such as an index out of range.
#pragma once

#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor_data.h"

namespace granary {

// The value of one static node, other than a parameter, effect, call or field, from those of its
// inputs.
Result<TensorData> Evaluate(const Node& node, std::span<const TensorData> inputs);

// The results of a function, node by node: the oracle for tests of passes. The
// arguments bind the variables that are their parameters' extents.
Result<std::vector<TensorData>> Evaluate(const Function& function,
                                         std::span<const TensorData> arguments,
                                         std::span<const Function> callees = {});

}  // namespace granary
