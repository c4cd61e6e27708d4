// Preloaded into `granary`, this makes one folder's disk fail at a chosen moment:
//
//   FAULT         kill: SIGKILL, halfway through if it is a write; full: ENOSPC; read-only: EROFS
//                 small: ENOSPC for a write that takes the folder past FAULT_AFTER blocks of 4 KiB
//   FAULT_FOLDER  Only changes under this absolute path count, and fail
//   FAULT_AFTER   How many of them succeed first

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace {

namespace fs = std::filesystem;

enum class Change { kTakesRoom, kTakesNoRoom };

bool IsUnderFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).native().starts_with(std::getenv("FAULT_FOLDER"));
}

bool IsDiskSmall() { return std::string_view(std::getenv("FAULT")) == "small"; }

bool IsDue(const fs::path& path) {
  static std::atomic<int> changes = 0;
  return !IsDiskSmall() && IsUnderFolder(path) &&
         changes++ >= std::stoi(std::getenv("FAULT_AFTER"));
}

bool Fits(int appended_file, size_t size) {
  std::map<ino_t, off_t> sizes;
  struct stat file{};
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(std::getenv("FAULT_FOLDER"), ignored)) {
    if (stat(entry.path().c_str(), &file) == 0 && S_ISREG(file.st_mode))
      sizes[file.st_ino] = file.st_size;
  }
  if (fstat(appended_file, &file) == 0) sizes[file.st_ino] = file.st_size + size;
  off_t blocks = 0;
  for (const auto& [number, bytes] : sizes) blocks += (bytes + 4095) / 4096;
  return blocks <= std::stoi(std::getenv("FAULT_AFTER"));
}

// Sets errno if so.
bool Fails(Change change) {
  const std::string_view fault = std::getenv("FAULT");
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "full" && change == Change::kTakesNoRoom) return false;
  errno = fault == "full" ? ENOSPC : EROFS;
  return true;
}

bool Fails(const fs::path& path, Change change) { return IsDue(path) && Fails(change); }

template <typename Function>
Function* Real(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t write(int file, const void* bytes, size_t size) {
  std::error_code ignored;
  const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
  if (IsDiskSmall() && IsUnderFolder(path) && !Fits(file, size)) {
    errno = ENOSPC;
    return -1;
  }
  if (!IsDue(path)) return Real(write, "write")(file, bytes, size);
  static std::atomic<bool> is_torn = false;
  if (size > 1 && !is_torn.exchange(true)) {
    const ssize_t written = Real(write, "write")(file, bytes, size / 2);
    Fails(Change::kTakesRoom);
    return written;
  }
  Fails(Change::kTakesRoom);
  return -1;
}

int open(const char* path, int flags, ...) {
  const bool creates = (flags & O_CREAT) != 0 && access(path, F_OK) != 0;
  const bool changes = creates || (flags & O_ACCMODE) != O_RDONLY;
  if (changes && Fails(path, creates ? Change::kTakesRoom : Change::kTakesNoRoom)) return -1;
  return openat(AT_FDCWD, path, flags, 0666);
}

int mkdir(const char* path, mode_t mode) noexcept {
  if (access(path, F_OK) != 0 && Fails(path, Change::kTakesRoom)) return -1;
  return mkdirat(AT_FDCWD, path, mode);
}

int rename(const char* from, const char* into) noexcept {
  return Fails(into, Change::kTakesNoRoom) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, into);
}

int unlink(const char* path) noexcept {
  return Fails(path, Change::kTakesNoRoom) ? -1 : unlinkat(AT_FDCWD, path, 0);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
