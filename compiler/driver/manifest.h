#pragma once

#include <string>
#include <vector>

#include "compiler/fusion/kernel_work.h"
#include "compiler/link/link_io.h"
#include "scheduler/scheduler.h"

namespace granary {

inline constexpr int kManifestVersion = 1;

// The text of NAME.json: the model's inputs and outputs, and the key and the work of each kernel.
std::string Manifest(const LinkInput& model, const std::vector<Job>& kernel_jobs,
                     const std::vector<KernelWork>& kernel_work);

}  // namespace granary
