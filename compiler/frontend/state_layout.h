// Finds which tensors of a model's state are caches, and stores each of those with its positions as
// the first axis. Appending to it then moves nothing, however many heads or sequences it has.
#pragma once

#include <cstddef>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/graph/state_tensor.h"
#include "support/error.h"

namespace granary::frontend {

struct StateLayout {
  Function function;
  std::vector<StateTensor> tensors;
  // For each tensor, the axis of the model's own that now comes first.
  std::vector<int64_t> first_axes;
};

// The last `count` parameters and results of `model` are its state, and each such pair must have
// one rank. A tensor is a cache if its result, in at least one branch of the ifs that it comes
// through, is a concatenation that starts with its parameter. Fails if a cache has a fixed length.
Result<StateLayout> LayOutState(const Function& model, size_t count);

}  // namespace granary::frontend
