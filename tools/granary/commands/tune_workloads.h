#pragma once

#include "compiler/tune/workloads.h"
#include "tools/granary/commands/tune_command.h"

namespace granary {

// The kernels of all the models, at each of the sizes. Fails unless those name exactly the
// dimensions that are symbolic.
Result<Workloads> ReadWorkloads(const TuneOptions& options, const TaskProgram& program);

}  // namespace granary
