#include "cache/store_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <ranges>
#include <thread>

#include "support/descriptor.h"
#include "support/file.h"
#include "support/format.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormatFile = "format";
constexpr std::string_view kLockFile = "lock";

// The line appears twice, so that one flipped bit cannot pass for another version.
constexpr std::string_view kFormat = "granary store 1\ngranary store 1\n";

// Returns whether `text` is our format marker, whether intact, cut short or with some bytes
// changed.
bool ResemblesFormat(std::string_view text) {
  if (kFormat.starts_with(text)) return true;
  const size_t half = text.size() / 2;
  if (text.substr(0, half) == text.substr(half)) return false;
  const auto equal_bytes =
      std::ranges::count(std::views::zip_transform(std::equal_to(), text, kFormat), true);
  return equal_bytes > std::ssize(kFormat) / 2;
}

Result<bool> Exists(const fs::path& path) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (error) return Fail("{}", error.message());
  return exists;
}

// flock has no timeout of its own, short of a signal.
constexpr auto kPollInterval = std::chrono::milliseconds(2);

}  // namespace

Result<bool> HoldsStore(const fs::path& folder) {
  if (folder.empty()) return Fail("no folder is set");
  // Check the contents first: another process may be creating the store, and it writes the format
  // file before them.
  const bool has_contents =
      GRANARY_TRY(Exists(folder / kDatabaseFolder)) || GRANARY_TRY(Exists(folder / kUseLog));
  if (!GRANARY_TRY(Exists(folder / kFormatFile))) {
    if (has_contents) return Fail("it has no '{}' file, so it may not be a store", kFormatFile);
    return false;
  }
  if (!ResemblesFormat(GRANARY_TRY(MapFile(folder / kFormatFile)).view)) {
    return Fail("its format is not this program's; a newer granary may have written it");
  }
  return true;
}

Status CheckFormat(const fs::path& folder) {
  if (GRANARY_TRY(MapFile(folder / kFormatFile)).view == kFormat) return {};
  return Fail("its '{}' file is corrupt", kFormatFile);
}

Status RestoreFormat(const fs::path& folder) {
  return CheckFormat(folder) ? Status() : WriteFile(folder / kFormatFile, kFormat);
}

Result<Descriptor> LockToRead(const StoreOptions& options) {
  return LockFile(options.folder / kLockFile, LockMode::kShared, options.lock_timeout);
}

Result<Descriptor> LockToWrite(const StoreOptions& options) {
  if (!GRANARY_TRY(HoldsStore(options.folder))) {
    std::error_code error;
    fs::create_directories(options.folder, error);
    if (error) return Fail("cannot create the folder: {}", error.message());
  }
  Descriptor lock =
      GRANARY_TRY(LockFile(options.folder / kLockFile, LockMode::kExclusive, options.lock_timeout));
  if (!GRANARY_TRY(HoldsStore(options.folder))) {
    GRANARY_TRY(WriteFile(options.folder / kFormatFile, kFormat));
  }
  return lock;
}

Result<Descriptor> LockFile(const std::filesystem::path& path, LockMode mode,
                            std::chrono::milliseconds timeout) {
  const bool is_shared = mode == LockMode::kShared;
  // NFS grants an exclusive lock only on a file that is open for writing.
  const int access = is_shared ? O_RDONLY : O_RDWR;
  Descriptor file(open(path.c_str(), access | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file) return Fail("cannot open the lock: {}", LastSystemError());

  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (flock(*file, (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Fail("cannot take the lock: {}", LastSystemError());
    if (std::chrono::steady_clock::now() > deadline) {
      return Fail("still locked by another process after {} ms", timeout.count());
    }
    std::this_thread::sleep_for(kPollInterval);
  }
  return file;
}

uint64_t AppendUses(const std::filesystem::path& log, std::span<const Digest> keys) {
  if (keys.empty()) return 0;
  const Descriptor file(
      open(log.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  if (!file || write(*file, keys.data(), keys.size_bytes()) < 0) return 0;
  return std::max<off_t>(lseek(*file, 0, SEEK_CUR), 0) / sizeof(Digest);
}

std::vector<Digest> TakeUses(const std::filesystem::path& log) {
  const SharedBytes bytes = MapFile(log).value_or(SharedBytes{});
  std::vector<Digest> keys(bytes.view.size() / sizeof(Digest));
  bytes.view.copy(reinterpret_cast<char*>(keys.data()), keys.size() * sizeof(Digest));
  unlink(log.c_str());
  return keys;
}

StoreSocket::StoreSocket(const std::filesystem::path& folder)
    : folder_(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

std::string StoreSocket::Path() const { return Format("/proc/self/fd/{}/socket", *folder_); }

bool StoreSocket::IsListening() const {
  if (!folder_) return false;
  sockaddr_un address{.sun_family = AF_UNIX};
  Path().copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // A server that is hung, or that is not open to this user, holds the store all the same.
  return connect(*probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
         errno == EAGAIN || errno == EACCES;
}

}  // namespace granary
