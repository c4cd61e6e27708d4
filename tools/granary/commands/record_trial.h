// Keeps only the records that make whole models faster.
#pragma once

#include <optional>
#include <set>

#include "compiler/tune/round.h"
#include "scheduler/scheduler.h"
#include "tools/granary/commands/tuned_models.h"

namespace granary {

struct TrialOutcome {
  std::set<RecordKey> withdrawn;  // The records that now say that nothing beat the rule.
  size_t models = 0;              // Those that were timed with the records that are left.
  double speedup = 1;             // For their total time.
};

// Times the models that use one of the `fresh` records, on this machine. It withdraws from the file
// each fresh record of a kernel that gains nothing in its models, and then all those of a model
// that is still slower than without, its algorithms' too. A model that cannot be timed keeps its
// records, with a warning.
Result<TrialOutcome> TryRecordsInModels(const TunedModels& models, const std::set<RecordKey>& fresh,
                                        const TuneOptions& options, Scheduler& scheduler,
                                        Deadline deadline);

}  // namespace granary
