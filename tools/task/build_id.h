#pragma once

#include <string>

#include "cache/cache.h"

namespace granary {

// Of the `granary-task` that was built with this program.
SizedDigest TaskProgramDigest();

// That digest in hex, which is in every key.
inline std::string BuildId() { return TaskProgramDigest().digest.Hex(); }

}  // namespace granary
