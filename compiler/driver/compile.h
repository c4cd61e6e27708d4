// Compiles one model: imports it, runs the passes of compiler/pipeline, has the scheduler compile
// each kernel and link them, and writes the output files.
#pragma once

#include "compiler/driver/build_summary.h"
#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"
#include "support/error.h"

namespace granary {

// Writes NAME.h, libNAME.a, libNAME.so, NAME.weights and NAME.json. On failure it writes none.
Result<BuildSummary> Compile(const ModelSource& source, const ModelOutput& output,
                             Scheduler& scheduler);
// Does the same for a model that is already imported. The name must have passed CheckModelName.
Result<BuildSummary> Compile(ImportedModel imported, const ModelSource& source,
                             const ModelOutput& output, Scheduler& scheduler);

}  // namespace granary
