#include "support/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <random>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;       // As in Linux.
constexpr mode_t kFileMode = 0666;  // Before the user's umask.

std::unexpected<Error> SystemError(std::string_view verb, const fs::path& path) {
  return Fail("cannot {} {}: {}", verb, path.string(), std::generic_category().message(errno));
}

fs::path TemporaryName(const fs::path& path) {
  // Containers and machines that share a folder may have the same process ids.
  static const unsigned salt = std::random_device()();
  return path.parent_path() / Format(".{}.{}.{:x}.tmp", path.filename().string(), getpid(), salt);
}

// Each step may fail: only root can give a file away, and some file systems have no modes.
void CopyOwnerAndMode(const fs::path& from, int descriptor) {
  struct stat status{};
  if (stat(from.c_str(), &status) != 0) return;
  std::ignore = fchown(descriptor, static_cast<uid_t>(-1), status.st_gid);
  fchmod(descriptor, status.st_mode & ACCESSPERMS);
  std::ignore = fchown(descriptor, status.st_uid, static_cast<gid_t>(-1));
}

int OpenStream(const Destination& stream) {
  // Reopening the path would lose the descriptor's offset, and is impossible for a socket.
  if (stream.descriptor) return fcntl(*stream.descriptor, F_DUPFD_CLOEXEC, 0);
  return open(stream.path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
}

// Returns whether `descriptor` is already the file that `path` names, as it is for a stream.
bool IsInPlace(int descriptor, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

Result<SharedBytes> MapDescriptor(int descriptor, const fs::path& path) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return SystemError("read", path);
  if (!S_ISREG(status.st_mode)) return Fail("cannot read {}: not a regular file", path.string());
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return SharedBytes{};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return SystemError("map", path);
  return SharedBytes{{static_cast<const char*>(data), size},
                     std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

std::optional<int> DescriptorNamedBy(const fs::path& link) {
  std::error_code unreadable;
  if (!fs::equivalent(("." / link).parent_path(), "/proc/self/fd", unreadable)) return std::nullopt;
  const std::string name = link.filename();
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

}  // namespace

Result<SharedBytes> MapFile(const fs::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError("read", path);
  Result<SharedBytes> bytes = MapDescriptor(descriptor, path);
  close(descriptor);
  return bytes;
}

Result<PendingFile> PendingFile::Create(fs::path path) {
  Destination destination = FindDestination(path);
  if (destination.is_stream) {
    const int stream = OpenStream(destination);
    if (stream < 0) return SystemError("write", path);
    return PendingFile(std::move(path), stream, /*is_named=*/false);
  }
  path = std::move(destination.path);
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kFileMode);
  const bool is_named = descriptor < 0 && errno == EOPNOTSUPP;  // NFS, for one.
  if (is_named) {
    descriptor =
        open(TemporaryName(path).c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, kFileMode);
  }
  if (descriptor < 0) return SystemError("write", path);
  CopyOwnerAndMode(path, descriptor);
  return PendingFile(std::move(path), descriptor, is_named);
}

PendingFile::PendingFile(fs::path path, int descriptor, bool is_named)
    : path_(std::move(path)), descriptor_(descriptor), is_named_(is_named) {}

PendingFile::PendingFile(PendingFile&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      is_named_(std::exchange(other.is_named_, false)) {}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (is_named_) unlink(TemporaryName(path_).c_str());
}

Status PendingFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return SystemError("write", path_);
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return {};
}

Status PendingFile::Commit() {
  if (IsInPlace(descriptor_, path_)) {
    if (close(std::exchange(descriptor_, -1)) != 0) return SystemError("write", path_);
    return {};
  }
  const fs::path temporary = TemporaryName(path_);
  if (!is_named_) {
    // A link cannot replace a file, but a rename can.
    const std::string self = Format("/proc/self/fd/{}", descriptor_);
    unlink(temporary.c_str());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return SystemError("write", path_);
    }
    is_named_ = true;
  }
  if (close(std::exchange(descriptor_, -1)) != 0) return SystemError("write", path_);
  if (rename(temporary.c_str(), path_.c_str()) != 0) return SystemError("write", path_);
  is_named_ = false;
  return {};
}

Status WriteFile(const fs::path& path, std::string_view bytes) {
  PendingFile file = GRANARY_TRY(PendingFile::Create(path));
  GRANARY_TRY(file.Append(bytes));
  return file.Commit();
}

Status MakeFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return Fail("cannot make the folder {}: {}", path.string(), error.message());
  return {};
}

Result<std::vector<fs::path>> ListFolder(const fs::path& path) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  if (error) return Fail("cannot read {}: {}", path.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

Destination FindDestination(const fs::path& path) {
  fs::path end = path;
  std::error_code no_link;
  for (int links = 0; links < kMaxLinks; ++links) {
    const fs::path target = fs::read_symlink(end, no_link);
    if (no_link) break;
    if (const std::optional<int> descriptor = DescriptorNamedBy(end))
      return {path, /*is_stream=*/true, descriptor};
    end = end.parent_path() / target;
  }
  // Ask the system too, since it may forbid following another user's link.
  std::error_code unreadable;
  const fs::file_type type = fs::status(path, unreadable).type();
  if (type == fs::file_type::regular || type == fs::file_type::not_found) return {end};
  return {path, /*is_stream=*/true};
}

}  // namespace granary
