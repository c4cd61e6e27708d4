// Writes a compiled model's manifest, NAME.json, which describes it to tools and bindings.
#pragma once

#include <string>
#include <vector>

#include "compiler/fusion/kernel_work.h"
#include "compiler/link/link_io.h"
#include "ir/graph/model_metadata.h"
#include "scheduler/scheduler.h"

namespace granary {

inline constexpr int kManifestVersion = 1;

// Returns JSON with the model's inputs, outputs and metadata, and each kernel's key and work. Both
// vectors have an entry for each of the model's kernels.
std::string Manifest(const LinkInput& model, const ModelMetadata& metadata,
                     const std::vector<Job>& kernel_jobs,
                     const std::vector<KernelWork>& kernel_work);

}  // namespace granary
