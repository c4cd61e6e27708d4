// The whole pipeline, from a model's file to its library.
#pragma once

#include "compiler/driver/build_summary.h"
#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"
#include "support/error.h"

namespace granary {

// Writes NAME.h, libNAME.a, libNAME.so, NAME.weights and NAME.json: all, or on failure none.
Result<BuildSummary> Compile(const ModelSource& source, const ModelOutput& output,
                             Scheduler& scheduler);
// The same, from after the import. The name must have passed CheckModelName.
Result<BuildSummary> Compile(ImportedModel imported, const ModelSource& source,
                             const ModelOutput& output, Scheduler& scheduler);

}  // namespace granary
