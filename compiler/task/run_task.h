// Carries out one task. This is all that `granary-task` does.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// NVIDIA's assembler. The process that starts `granary-task` has checked the digest.
struct Ptxas {
  std::string digest;  // Empty if there is no ptxas.
  std::filesystem::path path;
};

// A pure function from an encoded Request to its result. Running several stages in one request
// gives the same bytes as running them one by one. It fails if the request is malformed or a stage
// fails, and a request for a GPU's code fails unless its build id names `ptxas`.
Result<std::string> RunTask(std::string_view request, const Ptxas& ptxas);

}  // namespace granary
