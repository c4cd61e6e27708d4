// Compiles many models as one job: each to the files that Compile would write, and each distinct
// kernel once. Models go in waves of bounded size, whose kernels are one call to the scheduler and
// whose links are another.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>

#include "compiler/driver/build_summary.h"
#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"
#include "support/error.h"

namespace granary {

// Each model of a wave holds one descriptor.
inline constexpr size_t kMaxWaveModels = 128;

struct BatchModel {
  ModelOutput output;
  // Called at the model's turn, since bound inputs take memory.
  std::function<Result<ModelSource>()> read_source;
};

struct BatchCallbacks {
  // Called for each model, in order. A kernel that an earlier model brought in is a local hit.
  std::function<void(size_t index, Result<BuildSummary> build)> ended;
  // Counts models. A wave's are counted gradually, as its kernels arrive.
  OnProgress progress;
};

// Returns the counts of the whole batch, in which each distinct kernel counts once. A model's
// failure is only its own: the call fails if `folder`, where kernels wait, cannot be written or a
// required farm does.
Result<KernelCounts> CompileBatch(std::span<const BatchModel> models,
                                  const std::filesystem::path& folder, Scheduler& scheduler,
                                  const BatchCallbacks& callbacks);

}  // namespace granary
