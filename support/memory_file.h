// Makes files that exist only in memory, for tools that take nothing but paths.
#pragma once

#include <string>
#include <string_view>

#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

// Returns a file that holds `bytes`. Child processes do not inherit it unless it is duplicated.
Result<Descriptor> MakeMemoryFile(std::string_view bytes);

// Returns a path that names the file within this process, for as long as it is open.
inline std::string PathOf(const Descriptor& file) { return Format("/proc/self/fd/{}", *file); }

}  // namespace granary
