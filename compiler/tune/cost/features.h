// Describes scheduled loops by what they make the machine do. Nothing here knows an operator or a
// knob, so what is learnt on one kernel carries over to others.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tune/cost/cost_model.h"
#include "ir/loops/loops.h"

namespace granary {

// What all candidates of a kernel have in common.
struct FeatureContext {
  std::vector<int64_t> variables;
  double operations;  // As in KernelWork, as are the bytes.
  double bytes;
  double weight_bytes;  // Among those.
  double cycle_bytes;   // Of the weights that the model reads before it calls the kernel again.
  int64_t vector_bytes;
  int64_t workers;  // Threads, or a GPU's multiprocessors.
};

Features FeaturesOf(const LoopKernel& loops, const FeatureContext& context);

}  // namespace granary
