#pragma once

#include <string_view>

namespace granary {

// The SHA-256, in hexadecimal, of the `granary-task` that was built with this program.
std::string_view BuildId();

}  // namespace granary
