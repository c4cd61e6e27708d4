// Checks one case against its stored outputs, and then times it if it is a timed one.
#pragma once

#include <filesystem>
#include <string>

#include "tests/gpu_bundle/bundle.h"
#include "tools/model_io/gpu.h"

namespace granary::gpu_bundle {

// Returns the figures for the case's line of output. A peer's absence or failure is only a remark
// among them.
Result<std::string> RunCase(const Gpu& gpu, const std::filesystem::path& folder, const Case& test);

}  // namespace granary::gpu_bundle
