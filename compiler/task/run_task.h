#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// All that `granary-task` does: a pure function from an encoded Request to its result. Running
// several stages in one request gives the same bytes as running them one by one.
Result<std::string> RunTask(std::string_view request);

}  // namespace granary
