// Times whole models with two sets of records. A kernel that wins alone may lose in its model,
// where its inputs lie in other caches and its outputs are read by other threads.
#pragma once

#include <map>
#include <optional>

#include "compiler/tune/round.h"
#include "scheduler/scheduler.h"
#include "tools/granary/commands/tuned_models.h"

namespace granary {

// The milliseconds of one run at each size.
struct TimePair {
  double before = 0;
  double after = 0;
};

struct ModelTiming {
  TimePair whole;
  TimePair replaced;  // The kernels that the two builds do not call equally often.
  std::map<RecordKey, TimePair> kernels;  // Those that both builds call.
};

// A run starts from empty state, and a GPU's kernels cannot be timed in place.
inline bool CanBeTimed(const TunedModel& model) {
  return model.source.ports.state.empty() && !model.source.target.IsGpu();
}

struct ModelTimer {
  // Runs the model on synthetic inputs, for `most_sittings` or until the deadline. Returns nothing
  // if that has passed, or, with a warning, if the model cannot run here, as one with an extern
  // function cannot.
  std::optional<ModelTiming> Time(const TunedModel& model, const TuningRecords& before,
                                  const TuningRecords& after, Deadline deadline) const;

  const TuneOptions& options;
  Scheduler& scheduler;
  size_t most_sittings;
};

}  // namespace granary
