#include "tools/granary/common/programs.h"

#include <unistd.h>

#include <cstdlib>
#include <ranges>

#include "compiler/task/request.h"
#include "support/file.h"
#include "support/output_guard.h"
#include "tools/task/build_id.h"

namespace granary {
namespace {

bool CanRun(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(path, unreadable) && access(path.c_str(), X_OK) == 0;
}

// Returns an empty path if there is no such program.
std::filesystem::path FindOnPath(std::string_view name) {
  const char* folders = std::getenv("PATH");
  for (const auto folder : std::views::split(std::string_view(folders ? folders : ""), ':')) {
    std::filesystem::path path = std::filesystem::path(std::string_view(folder)) / name;
    if (CanRun(path)) return path;
  }
  return {};
}

}  // namespace

std::filesystem::path InstalledProgram(std::string_view name) {
  std::error_code ignored;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  // Without /proc this is a path that does not exist, never one under the working folder.
  return "/" / program.parent_path().parent_path() / "libexec/granary" / name;
}

TaskProgram InstalledTaskProgram() {
  return {{InstalledProgram("granary-task"), TaskProgramDigest()}};
}

Result<TaskProgram> FindPrograms(const std::filesystem::path& named, PtxasUse use) {
  TaskProgram program = InstalledTaskProgram();
  if (use == PtxasUse::kNone) return program;
  const std::filesystem::path path = named.empty() ? FindOnPath("ptxas") : named;
  if (path.empty() && use == PtxasUse::kIfFound) return program;
  if (!CanRun(path)) {
    return Fail(
        "{}. It comes with the CUDA Toolkit, 11.8 or later, and in conda-forge's cuda-nvcc-tools; "
        "put it on the PATH, or name it with --ptxas FILE",
        named.empty() ? "a GPU target needs ptxas, which is not on the PATH"
                      : Format("--ptxas {}: there is no such program", named.string()));
  }
  NoteInput(path);
  program.ptxas = {path, SizedDigest::Of(GRANARY_TRY(MapFile(path)).view)};
  return program;
}

std::string BuildIdOf(const TaskProgram& program) {
  const std::string id = program.digest.digest.Hex();
  return program.ptxas ? WithPtxas(id, program.ptxas->digest.digest.Hex()) : id;
}

}  // namespace granary
