#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// Whoever starts the task program vouches for the digest.
struct Ptxas {
  std::string digest;  // Empty if there is none.
  std::filesystem::path path;
};

// All that `granary-task` does: a pure function from an encoded Request to its result. Running
// several stages in one request gives the same bytes as running them one by one. A request for
// a GPU's code fails unless its build id names `ptxas`.
Result<std::string> RunTask(std::string_view request, const Ptxas& ptxas);

}  // namespace granary
