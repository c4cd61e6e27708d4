// Holds Granary's release number.
#pragma once

#include <string_view>

namespace granary {

// The Python package reads its version from this line.
inline constexpr std::string_view kProgramVersion = "0.1.0";

}  // namespace granary
