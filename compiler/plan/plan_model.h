// The planner is the last pass of the pipeline. It assigns a buffer to each value and a step to
// each call, and returns all that the later stages need: the kernels to compile, the plan that
// calls them, and the layout of the weights file.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/schedule/common/variant.h"
#include "compiler/schedule/space/algorithms.h"
#include "compiler/schedule/space/records.h"
#include "compiler/target/target.h"
#include "compiler/weights/weights_layout.h"
#include "ir/graph/graph.h"
#include "ir/graph/model_metadata.h"
#include "ir/graph/state_tensor.h"
#include "ir/plan/plan.h"
#include "support/error.h"

namespace granary {

struct LiftedModel;

struct PlannedKernel {
  std::string encoding;  // The canonical encoding of `function`.
  Function function;
  Target target;  // The model's target, or its host.
  Variant variant;
  std::vector<bool> is_stored;  // Which arguments of its first call are weights that can be packed.
  std::string origin;           // The nodes of its first call. It is for messages, never for a key.
};

struct PlannedModel {
  Plan plan;
  // The kernels that differ in encoding, target or variant, in the order of their first
  // calls. A call's Plan::Step::kernel is an index into these.
  std::vector<PlannedKernel> kernels;
  WeightsLayout weights;
  // If the target has several levels, `plan` is for the first, and these are for the others. All
  // share `kernels` and `weights`.
  std::vector<Plan> fallbacks;
  ModelMetadata metadata;       // The driver sets this.
  AlgorithmChoices algorithms;  // Those that the graph passes made.
};

// What decides a kernel's variant, besides the built-in scheduling rules.
struct VariantOptions {
  Precision precision = Precision::kF32;
  std::shared_ptr<const TuningRecords> records;  // May be null.
  // Called for each record that is skipped because it does not fit its kernel. It must be set if
  // `records` is.
  std::function<void(std::string_view message)> warn;
};

// Plans a model that has been through SplitRegions and FuseKernels for the same target. The inputs
// are named after the origins of main's parameters, and `output_names` has a name for each result.
// Fails unless each extent of each input is a constant or a plain variable, or if a GPU would need
// state.
Result<PlannedModel> PlanModel(LiftedModel lifted, std::span<const std::string> output_names,
                               std::span<const StateTensor> state, const Target& target,
                               const VariantOptions& options);

}  // namespace granary
