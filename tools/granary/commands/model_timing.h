// Times whole models with and without their records. A kernel that wins alone may lose in its
// model, where its inputs lie in other caches and its outputs are read by other threads.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "compiler/tune/round.h"
#include "scheduler/scheduler.h"
#include "tools/granary/commands/tuned_models.h"

namespace granary {

// The milliseconds of one run at each size.
struct Latencies {
  double by_rule = 0;
  double tuned = 0;
};

struct ModelTiming {
  Latencies whole;
  std::map<RecordKey, Latencies> kernels;
};

// Runs the model on synthetic inputs, for a few sittings or until the deadline. Returns nothing if
// not one sitting fits. Fails if the model cannot run here, as one with an extern function cannot.
Result<std::optional<ModelTiming>> TimeModel(const TunedModel& model, const TuningRecords& records,
                                             const TuneOptions& options, Scheduler& scheduler,
                                             Deadline deadline);

}  // namespace granary
