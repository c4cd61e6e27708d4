// The whole pipeline, from a model's file to its library.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/driver/kernel_counts.h"
#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"
#include "support/error.h"

namespace granary {

// Writes NAME.h, libNAME.a, libNAME.so, NAME.weights and NAME.json in `folder`: all, or on failure
// none.
Result<KernelCounts> Compile(const ModelSource& source, const std::string& name,
                             const std::filesystem::path& folder, Scheduler& scheduler);
// The same, from after the import. `name` must have passed CheckModelName.
Result<KernelCounts> Compile(ImportedModel imported, const ModelSource& source,
                             const std::string& name, const std::filesystem::path& folder,
                             Scheduler& scheduler);

}  // namespace granary
