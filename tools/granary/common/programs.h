// Finds the helper programs that are installed with `granary`, and ptxas.
#pragma once

#include <filesystem>
#include <string>

#include "remote/task_program.h"
#include "support/error.h"

namespace granary {

// Returns ../libexec/granary/NAME, from the running program's real folder. It does not check that
// the file exists.
std::filesystem::path InstalledProgram(std::string_view name);
TaskProgram InstalledTaskProgram();

enum class PtxasUse : uint8_t { kNone, kIfFound, kRequired };

// Returns the installed task program with a ptxas, as `use` asks. That is `named`, or if that is
// empty, the first on the PATH.
Result<TaskProgram> FindPrograms(const std::filesystem::path& named, PtxasUse use);

// Returns the build id that goes into keys, which is made of the programs' digests.
std::string BuildIdOf(const TaskProgram& program);

}  // namespace granary
