// Shows a model at one point of the pipeline, through the same passes and tasks that compile it.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"
#include "support/error.h"

namespace granary {

enum class View : uint8_t { kGraph, kRegions, kKernels, kTensors, kLoops, kLlvm, kAssembly };

// The graph after its passes, its regions, or each distinct kernel under a comment that names its
// nodes.
Result<std::string> Inspect(const ModelSource& source, View view, Scheduler& scheduler);

}  // namespace granary
