// One function for each thing that Granary parses. It may be given any bytes, and stops the process
// only if it finds a bug.
#pragma once

#include <map>
#include <string_view>

namespace granary {

// Returns whether the bytes were accepted.
using FuzzTarget = bool (*)(std::string_view bytes);

const std::map<std::string_view, FuzzTarget>& FuzzTargets();

}  // namespace granary
