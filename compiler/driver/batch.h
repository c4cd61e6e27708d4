// Compiles many models together. Each gets the same files as from Compile, but a kernel that
// several share is compiled or fetched only once. Models are processed in waves of bounded size:
// one call to the scheduler gets a wave's kernels, and another links its models.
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

// This bounds the open files, since each model of a wave keeps one file descriptor.
inline constexpr size_t kMaxWaveModels = 128;

struct BatchModel {
  ModelOutput output;
  // Called only when the model's wave is prepared, since bound inputs take memory.
  std::function<Result<ModelSource>()> read_source;
};

struct BatchCallbacks {
  // Called for each model, in order. A kernel that an earlier model needed counts as a local hit.
  std::function<void(size_t index, Result<BuildSummary> build)> ended;
  // Counts finished models. Within a wave, the count is interpolated from its finished kernels.
  OnProgress progress;
};

// Returns the counts of the whole batch, in which each distinct kernel counts once. A model that
// fails is reported to `callbacks.ended` and does not stop the others. The call itself fails only
// if a required farm does, or if it cannot write its temporary file in `folder`.
Result<KernelCounts> CompileBatch(std::span<const BatchModel> models,
                                  const std::filesystem::path& folder, Scheduler& scheduler,
                                  const BatchCallbacks& callbacks);

}  // namespace granary
