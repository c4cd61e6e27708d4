#include "cache/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

namespace granary {
namespace {

// flock has no timeout of its own, short of a signal.
constexpr auto kPollInterval = std::chrono::milliseconds(2);

}  // namespace

Result<Descriptor> LockFile(const std::filesystem::path& path, LockMode mode,
                            std::chrono::milliseconds patience) {
  const bool is_shared = mode == LockMode::kShared;
  // NFS grants an exclusive lock only on a file that is open for writing.
  const int access = is_shared ? O_RDONLY : O_RDWR;
  Descriptor file(open(path.c_str(), access | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file) return Fail("cannot open the lock: {}", LastSystemError());

  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (flock(*file, (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Fail("cannot take the lock: {}", LastSystemError());
    if (std::chrono::steady_clock::now() > deadline) {
      return Fail("still locked by another process after {} ms", patience.count());
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  return file;
}

}  // namespace granary
