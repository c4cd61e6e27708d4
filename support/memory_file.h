// A file that touches no file system, for tools that take only paths.
#pragma once

#include <string>
#include <string_view>

#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

// It is closed in programs that this one starts, unless it is duplicated.
Result<Descriptor> MakeMemoryFile(std::string_view bytes);

inline std::string PathOf(const Descriptor& file) { return Format("/proc/self/fd/{}", *file); }

}  // namespace granary
