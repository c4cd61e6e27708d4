// Identifies the compiler's build by the digest of `granary-task`, which is computed at build time.
#pragma once

#include <string>

#include "cache/cache.h"

namespace granary {

// Returns the digest of the `granary-task` that was built with this program.
SizedDigest TaskProgramDigest();

// Returns that digest in hexadecimal. It is part of every task's key.
inline std::string BuildId() { return TaskProgramDigest().digest.Hex(); }

}  // namespace granary
