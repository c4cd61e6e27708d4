#include "remote/task_program.h"

#include <sys/stat.h>

#include <array>
#include <map>
#include <mutex>

#include "support/descriptor.h"
#include "support/file.h"

namespace granary {
namespace {

// A stamp changes whenever a file is written or replaced. It uses ctime, which unlike mtime cannot
// be set back.
using FileStamp = std::array<uint64_t, 5>;

Result<FileStamp> StampOf(const std::filesystem::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0)
    return Fail("cannot start {}: {}", path.string(), LastSystemError());
  return FileStamp{file.st_dev, file.st_ino, static_cast<uint64_t>(file.st_size),
                   static_cast<uint64_t>(file.st_ctim.tv_sec),
                   static_cast<uint64_t>(file.st_ctim.tv_nsec)};
}

Result<SizedDigest> DigestOf(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::map<FileStamp, SizedDigest> known;
  const std::lock_guard lock(mutex);
  for (FileStamp stamp = GRANARY_TRY(StampOf(path));;) {
    if (const auto found = known.find(stamp); found != known.end()) return found->second;
    const SizedDigest digest = SizedDigest::Of(GRANARY_TRY(MapFile(path)).view);
    const FileStamp after = GRANARY_TRY(StampOf(path));
    if (std::exchange(stamp, after) == after) known[stamp] = digest;
  }
}

ProgramChecks ChecksOf(const TaskProgram& program) {
  return {.program = [program] { return program.Check(); },
          .helpers = [ptxas = program.ptxas] { return ptxas ? ptxas->Check() : Status(); }};
}

}  // namespace

Status ProgramFile::Check() const {
  const SizedDigest found = GRANARY_TRY(DigestOf(path));
  if (found == digest) return {};
  // A server knows its programs by links under /proc.
  std::error_code is_deleted;
  const std::filesystem::path real = std::filesystem::canonical(path, is_deleted);
  return Fail(
      "{} is of another build ({}) than this granary needs ({}); install it again, or start "
      "granary again after an upgrade",
      (is_deleted ? path : real).string(), found.digest.Hex().substr(0, 12),
      digest.digest.Hex().substr(0, 12));
}

std::vector<std::string> TaskProgram::Arguments() const {
  if (!ptxas) return {};
  return {Format("--ptxas={}:{}", ptxas->digest.digest.Hex(), ptxas->path.string())};
}

std::unique_ptr<ProcessPool> TaskProgram::MakePool(int width) const {
  return std::make_unique<ProcessPool>(path, width, Arguments(), ChecksOf(*this));
}

}  // namespace granary
