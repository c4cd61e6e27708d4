// Reading files without copying them, and replacing them without ever showing half of one.
// Every error names the path.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// Maps a regular file read-only, following symbolic links.
Result<SharedBytes> MapFile(const std::filesystem::path& path);

// A file that takes the place of `path` at Commit. Until then it has no name, so neither an error
// nor a kill leaves anything behind.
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
  bool is_named_;  // Under its temporary name, because the file system has no nameless files.
};

// Replaces `path` atomically.
Status WriteFile(const std::filesystem::path& path, std::string_view bytes);

// Makes the folder and those above it, unless they exist.
Status MakeFolder(const std::filesystem::path& path);
// The paths of a folder's entries, sorted.
Result<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& path);

}  // namespace granary
