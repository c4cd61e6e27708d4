// Gives each stored or derived weight its layout and its offset, once the steps that read it are
// known. A weight has one layout, which all its readers share: a gather, for example, reads an
// embedding through the index map of the panels that a product wants. Only a tuned product, whose
// record decides its panels, can need a second copy.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/plan/plan_model.h"

namespace granary {

struct TensorTable {
  std::vector<StoredTensor> tensors;  // In order of first use, and of offset.
  int64_t bytes = 0;
};

// Lays out the nodes of `source` that are its results, or that the model's steps read. Each
// position in `space` must be the id of such a node, and becomes an offset. A call that has to take
// another layout than it asked for gets a new entry in the model's kernels.
TensorTable LayOutTensors(const Function& source, Plan::Space space, PlannedModel& model);

// Returns `source` with the stored array of each tensor as its results.
Function ComputingTensors(Function source, const TensorTable& table);

}  // namespace granary
