// Chooses between algorithms by timing each in a whole model. A round measures one kernel, and so
// cannot compare algorithms that have different kernels.
#pragma once

#include <set>
#include <string>

#include "compiler/tune/round.h"
#include "scheduler/scheduler.h"
#include "tools/granary/commands/tuned_models.h"

namespace granary {

// Measures on this machine the choices that have no record, the costliest first, and adds their
// records to the file. Returns the keys of those that there was time for.
Result<std::set<RecordKey>> TryAlgorithms(const TunedModels& models, const std::string& processor,
                                          const TuneOptions& options, Scheduler& scheduler,
                                          Deadline deadline);

}  // namespace granary
