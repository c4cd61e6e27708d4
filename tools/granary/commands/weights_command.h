// `granary weights verify`: checks weights files against their checksums.
#pragma once

#include <filesystem>
#include <vector>

#include "support/error.h"

namespace granary {

struct WeightsOptions {
  std::vector<std::filesystem::path> files;
};

// Goes on after a file that fails.
Status RunWeightsVerify(const WeightsOptions& options);

}  // namespace granary
