// Checks one case against its stored outputs, and then times it if it is a timed one.
#pragma once

#include <filesystem>
#include <string>

#include "tests/gpu_bundle/bundle.h"
#include "tools/model_io/gpu.h"

namespace granary::gpu_bundle {

struct Figures {
  std::string
      text;  // For the case's line of output. A peer's absence or failure is a remark in it.
  double microseconds = 0;
};

Result<Figures> RunCase(const Gpu& gpu, const std::filesystem::path& folder, const Case& test);

}  // namespace granary::gpu_bundle
