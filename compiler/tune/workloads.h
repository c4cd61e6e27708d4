// Derives from models' plans how each kernel is called, so that it can be measured in isolation.
#pragma once

#include <map>
#include <set>

#include "compiler/plan/plan_model.h"
#include "compiler/schedule/space/records.h"
#include "compiler/tune/cost/features.h"
#include "compiler/tune/measure/comparison.h"

namespace granary {

struct TunableKernel {
  PlannedKernel planned;  // Taken from the first model that uses it, with the rule's variant.
  Workload workload;

  // Returns the context for the features of the kernel's first use.
  FeatureContext Context() const;
};

// Returns how `kernel` is called when its variables have these values. Fails if they do not suit
// it, or if its arguments are too large to synthesise.
Result<KernelUse> UseOf(const Function& kernel, const std::vector<int64_t>& variables,
                        const std::vector<bool>& is_weight, double calls);

struct Workloads {
  int threads = 1;
  std::map<RecordKey, TunableKernel> kernels;
  // Kernels with a call whose extents depend on data, and cannot be measured.
  std::set<RecordKey> unsized;
  AlgorithmChoices algorithms;

  // Adds the calls of one run of `model`, in which the inputs' variables have the values in
  // `sizes`. Fails if a kernel's arguments are too large to synthesise.
  Status AddRun(const PlannedModel& model, const Bindings& sizes);
};

}  // namespace granary
