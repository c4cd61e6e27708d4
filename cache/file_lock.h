// A lock between processes, or threads, which the kernel releases however its holder ends.
#pragma once

#include <chrono>
#include <filesystem>

#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

enum class LockMode { kShared, kExclusive };

// Creates the file if need be. The lock lasts as long as the descriptor. Fails after `patience`, so
// that a holder that hangs cannot hang everyone else.
Result<Descriptor> LockFile(const std::filesystem::path& path, LockMode mode,
                            std::chrono::milliseconds patience);

}  // namespace granary
