// Reads files without copying them, and replaces them atomically. Every error names the path.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// Maps a regular file read-only, following symbolic links. For a file that a user may change
// meanwhile, use support/input_files.h.
Result<SharedBytes> MapFile(const std::filesystem::path& path);

// A file that replaces `path` at Commit. Until then it has no name, so neither an error nor a kill
// leaves anything behind. If `path` is a stream, such as a pipe, it is written in place instead.
class PendingFile {
 public:
  static Result<PendingFile> Create(std::filesystem::path path);

  PendingFile(PendingFile&& other) noexcept;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  Status Append(std::string_view bytes);
  Status Commit();

 private:
  PendingFile(std::filesystem::path path, int descriptor, bool is_named);

  std::filesystem::path path_;
  int descriptor_;
  bool is_named_;  // It exists under a temporary name, as on a file system without O_TMPFILE.
};

// Replaces `path` atomically.
Status WriteFile(const std::filesystem::path& path, std::string_view bytes);

// Makes the folder and those above it, unless they exist.
Status MakeFolder(const std::filesystem::path& path);
// Returns the paths of a folder's entries, sorted.
Result<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& path);

// Where the bytes go when a path is written.
struct Destination {
  // For a file, this is where the path's symbolic links end, whether or not anything is there yet.
  // For a stream, it is the path as given.
  std::filesystem::path path;
  // A stream is written in place instead of being replaced: a device, a pipe or a descriptor.
  bool is_stream = false;
  // This is set if the path names one of this process's descriptors, as /dev/stdout does.
  std::optional<int> descriptor;
};

// Resolves `path`. One that the system will not follow counts as a stream, so that opening it
// reports why.
Destination FindDestination(const std::filesystem::path& path);

}  // namespace granary
