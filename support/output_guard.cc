#include "support/output_guard.h"

#include <sys/stat.h>

#include <mutex>
#include <set>
#include <system_error>

#include "support/file.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

std::mutex inputs_mutex;
std::set<fs::path> noted_inputs;

// Returns what the path will lead to once its missing folders are made.
fs::path RealPath(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical("." / path, error);
  return error ? path : real;
}

}  // namespace

void NoteInput(const fs::path& path) {
  const std::lock_guard lock(inputs_mutex);
  noted_inputs.insert(path);
}

OutputGuard::OutputGuard() {
  const std::lock_guard lock(inputs_mutex);
  for (const fs::path& path : noted_inputs) {
    if (const std::optional<FileId> file = RegularFileAt(path)) inputs_.emplace(*file, path);
  }
}

Status OutputGuard::Claim(const fs::path& output) {
  if (output.empty()) return {};
  const fs::path real = RealPath(FindDestination(RealPath(output)).path);
  if (const std::optional<FileId> file = RegularFileAt(real); file && inputs_.contains(*file)) {
    return Fail("cannot write {}: it would overwrite the input {}", output.string(),
                inputs_.at(*file).string());
  }
  if (FindDestination(output).is_stream) return {};
  if (const auto [earlier, is_new] = outputs_.emplace(real, output); !is_new) {
    return Fail("cannot write {}: it would overwrite the output {}", output.string(),
                earlier->second.string());
  }
  return {};
}

std::optional<OutputGuard::FileId> OutputGuard::RegularFileAt(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

}  // namespace granary
