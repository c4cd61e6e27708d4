// From an optimised graph to everything that the later stages need: the kernels to compile, the
// plan that calls them, and the layout of the weights file.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/partition/split_regions.h"
#include "compiler/schedule/common/variant.h"
#include "compiler/schedule/space/records.h"
#include "compiler/target/target.h"
#include "compiler/weights/weights_layout.h"
#include "ir/graph/graph.h"
#include "ir/plan/plan.h"

namespace granary {

struct PlannedKernel {
  std::string encoding;  // The canonical encoding of `function`.
  Function function;
  Target target;  // The model's, or its host.
  Variant variant;
  std::vector<bool> is_stored;  // For each parameter of its first call.
  std::string origin;           // Of its first call; for messages, never for a key.
};

struct PlannedModel {
  Plan plan;
  // Distinct in encoding, target or variant, in order of first call. Plan::Step::kernel counts
  // these.
  std::vector<PlannedKernel> kernels;
  WeightsLayout weights;
  std::vector<RegionSummary> regions;
};

// What decides kernels' variants, beside the rules.
struct VariantOptions {
  Precision precision = Precision::kF32;
  std::shared_ptr<const TuningRecords> records;  // May be null.
  // Gets each record that is skipped because it does not fit its kernel.
  std::function<void(std::string_view message)> warn;
};

// Inputs are named after the parameters' origins. Fails unless each of their extents is a constant
// or a plain variable.
Result<PlannedModel> PlanModel(const Function& function, std::span<const std::string> output_names,
                               const Target& target, const VariantOptions& options = {});

}  // namespace granary
