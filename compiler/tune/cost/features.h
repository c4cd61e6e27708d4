// Extracts the cost model's features from scheduled loops: instruction counts, cache traffic and
// parallelism. No feature refers to an operator or a knob, so what is learnt on one kernel carries
// over to others.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tune/cost/cost_model.h"
#include "ir/loops/loops.h"

namespace granary {

// Describes the work and the machine, which are the same for all candidates of a kernel.
struct FeatureContext {
  std::vector<int64_t> variables;
  double operations;  // `operations` and `bytes` are those of KernelWork.
  double bytes;
  double weight_bytes;  // The part of `bytes` that is weights.
  double cycle_bytes;   // As in Workload.
  int64_t vector_bytes;
  int64_t workers;  // Threads, or a GPU's multiprocessors.
};

// Returns the features of one candidate. Any change to them needs a new kFeatureVersion.
Features FeaturesOf(const LoopKernel& loops, const FeatureContext& context);

}  // namespace granary
