// Finds the programs that run tasks.
#pragma once

#include <filesystem>
#include <string>

#include "remote/task_program.h"
#include "support/error.h"

namespace granary {

// ../libexec/granary/NAME, from the running program's real folder. If it is not there, whoever
// starts it says so.
std::filesystem::path InstalledProgram(std::string_view name);
TaskProgram InstalledTaskProgram();

enum class PtxasUse : uint8_t { kNone, kIfFound, kRequired };

// The same with a ptxas, which is `named`, or if that is empty the first on the PATH.
Result<TaskProgram> FindPrograms(const std::filesystem::path& named, PtxasUse use);

// What keys hold of them.
std::string BuildIdOf(const TaskProgram& program);

}  // namespace granary
