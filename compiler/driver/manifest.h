#pragma once

#include <string>
#include <vector>

#include "compiler/link/link_io.h"
#include "scheduler/scheduler.h"

namespace granary {

// The text of NAME.json: the model's inputs and outputs, and the key of each kernel.
std::string Manifest(const LinkInput& model, const std::vector<Job>& kernel_jobs);

}  // namespace granary
