// Runs the passes that take a model from its imported graph to its plan. The list of passes is in
// pipeline.cc, and `granary inspect --after PASS` prints the IR after any of them.
//
// What every pass must keep to:
//  - It depends on a model's structure, and never on its nodes' names or order or its weights'
//    values, so none of those reaches a kernel's key. The one exception is a coefficient of a
//    recognised pattern, such as GELU's, which is checked by value.
//  - It reorders no arithmetic, and removes no rounding that the model asks for. Only a recognised
//    pattern or a Winograd convolution may round differently.
//  - A graph pass keeps its function's signature, and leaves the bodies of ifs and loops as they
//    are. The pipeline runs it on each body in turn.
//  - It takes time linear in the number of nodes.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/pipeline/state.h"
#include "compiler/plan/plan_model.h"
#include "compiler/target/target.h"
#include "ir/graph/graph.h"
#include "support/error.h"

namespace granary {

class Timeline;

// Everything besides the graph that decides the plan.
struct PipelineOptions {
  Target target;
  std::vector<std::string> output_names;  // One for each result. Only the last pass reads them.
  VariantOptions variants;
  std::vector<StateTensor> state;
};

struct PassRun {
  std::string_view name;
  // This is empty if the pass does not apply to the target, and so was skipped.
  std::optional<std::chrono::steady_clock::duration> time;
};

// Selects a part of the list, and instruments it. By default every pass runs, unobserved.
struct PassControls {
  // Each is empty or one of PassNames(). The passes up to `start_after` must be graph passes.
  std::string_view start_after;
  std::string_view stop_after;
  // If it is not null, it gets a span on the track "passes" for each pass that runs.
  Timeline* timeline = nullptr;
  // Called after each selected pass, even a skipped one. The state is valid only during the call.
  std::function<void(const PassRun& pass, const PipelineState& after)> observe;
};

// Returns the names of all passes in the order in which they run. They are distinct.
std::vector<std::string_view> PassNames();

// The pass after which the graph counts as optimised, as `granary inspect --stage graph` shows it.
// Those after it choose algorithms for the target and turn the graph into a plan.
inline constexpr std::string_view kLastOptimization = "merge-common-subexpressions-again";

// Runs the selected passes on `graph`, which must hold no calls. After the last pass of the list
// the state holds a PlannedModel. Only that pass can fail; see PlanModel.
Result<PipelineState> RunPipeline(Function graph, const PipelineOptions& options,
                                  const PassControls& controls = {});

// Runs the passes up to kLastOptimization. They keep the graph's parameters, the order of its
// effects and the types of its results. A node may move past a later effect, but never before an
// earlier one. The target decides only where 16-bit floats are rounded, and how bytes are
// multiplied.
Function Optimize(Function graph, const Target& target);

// Runs the passes after kLastOptimization, so it plans `graph` as it is written.
Result<PlannedModel> PlanGraph(Function graph, std::vector<std::string> output_names,
                               const Target& target);

}  // namespace granary
