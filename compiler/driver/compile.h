// The whole pipeline, from a model's file to its library.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"
#include "support/error.h"

namespace granary {

struct KernelCounts {
  size_t total = 0;   // Calls in the plan.
  size_t unique = 0;  // The sum of the next four.
  size_t local_hits = 0;
  size_t remote_hits = 0;
  size_t compiled_locally = 0;
  size_t compiled_remotely = 0;
  double seconds_saved = 0;  // What the hits once took to compile.
};

// Writes NAME.h, libNAME.a, libNAME.so, NAME.weights and NAME.json in `folder`: all, or on failure
// none.
Result<KernelCounts> Compile(const ModelSource& source, const std::string& name,
                             const std::filesystem::path& folder, Scheduler& scheduler);
// The same, from after the import. `name` must have passed CheckModelName.
Result<KernelCounts> Compile(ImportedModel imported, const ModelSource& source,
                             const std::string& name, const std::filesystem::path& folder,
                             Scheduler& scheduler);

}  // namespace granary
