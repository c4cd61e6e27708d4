#include "support/input_files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <map>
#include <mutex>
#include <utility>

#include "support/file.h"
#include "support/output_guard.h"

namespace granary {
namespace {

// A mapping that becomes zeros if one of its pages cannot be read.
class GuardedMapping {
 public:
  GuardedMapping(SharedBytes bytes, std::shared_ptr<std::atomic<bool>> is_lost)
      : bytes_(std::move(bytes)), is_lost_(std::move(is_lost)) {
    Registry& registry = TheRegistry();
    const std::lock_guard lock(registry.mutex);
    registry.by_end.emplace(bytes_.view.data() + bytes_.view.size(), this);
    // A library that was loaded since the last time may have put its own handler in front.
    struct sigaction guard{};
    guard.sa_sigaction = OnBusError;
    guard.sa_flags = SA_SIGINFO;
    struct sigaction earlier{};
    sigaction(SIGBUS, &guard, &earlier);
    if (earlier.sa_sigaction != OnBusError) registry.earlier_handler = earlier;
  }

  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;

  ~GuardedMapping() {
    const std::lock_guard lock(TheRegistry().mutex);
    TheRegistry().by_end.erase(bytes_.view.data() + bytes_.view.size());
  }

 private:
  struct Registry {
    std::mutex mutex;
    std::map<const char*, const GuardedMapping*> by_end;
    struct sigaction earlier_handler{};
  };

  // It is never destroyed, because a static object may hold a mapping.
  static Registry& TheRegistry() {
    static Registry& registry = *new Registry;
    return registry;
  }

  // Locking in a signal handler is safe here: the fault comes from reading a mapping, which no
  // holder of the lock does.
  static bool ReplaceByZeros(const char* address) {
    Registry& registry = TheRegistry();
    const std::lock_guard lock(registry.mutex);
    const auto found = registry.by_end.upper_bound(address);
    if (found == registry.by_end.end()) return false;
    const std::string_view view = found->second->bytes_.view;
    if (address < view.data()) return false;
    *found->second->is_lost_ = true;
    return mmap(const_cast<char*>(view.data()), view.size(), PROT_READ,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
  }

  static void OnBusError(int signal, siginfo_t* info, void* /*context*/) {
    if (info->si_code == BUS_ADRERR && ReplaceByZeros(static_cast<const char*>(info->si_addr)))
      return;
    sigaction(signal, &TheRegistry().earlier_handler, nullptr);
    raise(signal);
  }

  SharedBytes bytes_;
  std::shared_ptr<std::atomic<bool>> is_lost_;
};

bool Equal(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool IsUnchanged(const struct stat& before, const struct stat& now) {
  // A writer can set mtime back, but not ctime. However, ctime also changes with the mode, and with
  // the hard links that build systems make while others read.
  const bool only_writes_count =
      before.st_nlink == 1 && now.st_nlink == 1 && before.st_mode == now.st_mode;
  return before.st_dev == now.st_dev && before.st_ino == now.st_ino &&
         before.st_size == now.st_size && Equal(before.st_mtim, now.st_mtim) &&
         (!only_writes_count || Equal(before.st_ctim, now.st_ctim));
}

}  // namespace

struct InputFiles::File {
  std::filesystem::path path;
  struct stat status{};
  std::atomic<bool> is_lost = false;
};

Result<SharedBytes> InputFiles::Map(const std::filesystem::path& path) {
  NoteInput(path);
  const auto file = std::make_shared<File>();
  file->path = path;
  // Stat before mapping, so that any change after this is seen. If it fails, so does the mapping.
  stat(path.c_str(), &file->status);
  SharedBytes bytes = GRANARY_TRY(MapFile(path));
  files_.push_back(file);
  if (bytes.view.empty()) return bytes;

  bytes.owner = std::make_shared<const GuardedMapping>(
      bytes, std::shared_ptr<std::atomic<bool>>(file, &file->is_lost));
  if (bytes.view.starts_with("version https://git-lfs")) {
    return Fail("{}: this is a Git LFS pointer; fetch the real file with 'git lfs pull'",
                path.string());
  }
  return bytes;
}

Status InputFiles::CheckUnchanged() const {
  for (const std::shared_ptr<const File>& file : files_) {
    struct stat now{};
    if (stat(file->path.c_str(), &now) != 0 || !IsUnchanged(file->status, now)) {
      return Fail("{} changed while it was being read; try again once it is complete",
                  file->path.string());
    }
    if (file->is_lost) return Fail("cannot read {}: its disk failed", file->path.string());
  }
  return {};
}

std::vector<std::filesystem::path> InputFiles::Paths() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(files_.size());
  for (const std::shared_ptr<const File>& file : files_) paths.push_back(file->path);
  return paths;
}

}  // namespace granary
