// The reference interpreter for graphs. It computes values at compile time, for constant folding
// and as the oracle of tests, by lowering each node and interpreting its plain loops.
//
// It is slow, at about a microsecond for each operation on an element, so callers must bound what
// they ask for. Both calls fail on a run-time fault, such as an index that is out of range.
#pragma once

#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/tensor_data.h"

namespace granary {

// Returns the value of one node, given those of its inputs. The node must mention no symbolic
// extent, and must not be a parameter, an effect, a call or a tuple's field.
Result<TensorData> Evaluate(const Node& node, std::span<const TensorData> inputs);

// Returns the results of a function, computed node by node. A symbolic extent of a parameter takes
// its value from the argument's shape. `callees` are the functions that call nodes refer to. Random
// numbers are those of the first run in a new context.
Result<std::vector<TensorData>> Evaluate(const Function& function,
                                         std::span<const TensorData> arguments,
                                         std::span<const Function> callees = {});

}  // namespace granary
