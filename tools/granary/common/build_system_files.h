// Writes the optional files by which other build systems use a compiled model: a depfile and a
// pkg-config file.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

// Returns one rule in Make's syntax, which Ninja and CMake read too. Outputs are written as given,
// since a build system matches them by name. Inputs are made absolute, since CMake would look for
// them in another folder. Fails for a path that holds a line break.
Result<std::string> Depfile(std::span<const std::filesystem::path> outputs,
                            std::span<const std::filesystem::path> inputs);

// Returns the text of NAME.pc, which stays valid wherever it is moved with the model's files. Fails
// for a name that pkg-config would read as syntax.
Result<std::string> PkgConfigFile(std::string_view model_name);

}  // namespace granary
