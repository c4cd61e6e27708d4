// The list of a build's inputs, in the syntax of Make that Ninja and CMake read too.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "support/error.h"

namespace granary {

// One rule. Outputs are spelled as they are given, since a build system matches them by name.
// Inputs are made absolute, since CMake would look for them in another folder. Fails for a path
// that holds a line break.
Result<std::string> Depfile(std::span<const std::filesystem::path> outputs,
                            std::span<const std::filesystem::path> inputs);

}  // namespace granary
