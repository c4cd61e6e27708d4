// Reads off models' plans how they use each kernel, so that it can be measured alone.
#pragma once

#include <map>
#include <set>

#include "compiler/plan/plan_model.h"
#include "compiler/schedule/space/records.h"
#include "compiler/tune/cost/features.h"
#include "compiler/tune/measure/comparison.h"

namespace granary {

struct TunableKernel {
  PlannedKernel planned;  // As the first model has it, with the rule's variant.
  Workload workload;

  // For its first use.
  FeatureContext Context() const;
};

struct Workloads {
  int threads = 1;
  std::map<RecordKey, TunableKernel> kernels;
  std::set<RecordKey> unsized;  // Those with a call whose extents only data decides.

  // Adds the calls of one run, in which the inputs' variables have the values in `sizes`. Fails if
  // a kernel's arguments are too large to make up.
  Status AddRun(const PlannedModel& model, const Bindings& sizes);
};

}  // namespace granary
