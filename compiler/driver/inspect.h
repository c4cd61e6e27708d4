// Shows a model at one point of the pipeline, using the same passes and tasks that compile it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/driver/source.h"
#include "support/error.h"

namespace granary {

class Scheduler;

enum class View : uint8_t {
  kGraph,    // The optimised graph.
  kRegions,  // A line for each region, and why its nodes are not on the target.
  kPlan,
  // The rest show each distinct kernel in one IR, under a comment that names its nodes.
  kKernels,
  kTensors,
  kLoops,
  kLlvm,
  kAssembly,
};

// Returns the text of a view. The scheduler runs the tasks that lower and compile kernels.
Result<std::string> Inspect(const ModelSource& source, View view, Scheduler& scheduler);

// Returns "import", followed by the name of each pass in order.
std::vector<std::string_view> InspectablePasses();

// Returns the IR after `pass`, which must be one of InspectablePasses(). If that pass does not
// apply to the target, this is the IR as the pass before it left it.
Result<std::string> InspectAfter(const ModelSource& source, std::string_view pass);

// Runs the import and every pass, and returns a line for each with the time that it took and the
// size of the IR after it.
Result<std::string> ProfilePasses(const ModelSource& source);

}  // namespace granary
