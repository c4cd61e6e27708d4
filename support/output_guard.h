// Keeps a command from writing over its own inputs, or from writing two outputs to one file. Inputs
// are compared by device and inode rather than by name, so no symbolic or hard link gets past.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "support/error.h"

namespace granary {

// Records a file as an input of this process. support/input_files.h and support/user_file.h do so
// themselves, so call this only for files that other code opens.
void NoteInput(const std::filesystem::path& path);

// An OutputGuard protects the inputs that were noted before it was constructed.
class OutputGuard {
 public:
  OutputGuard();

  // Fails if writing `output` would change an input, or an output that was claimed earlier. Streams
  // such as /dev/null may be claimed many times. An empty path stands for no output.
  Status Claim(const std::filesystem::path& output);

 private:
  using FileId = std::pair<dev_t, ino_t>;

  static std::optional<FileId> RegularFileAt(const std::filesystem::path& path);

  std::map<FileId, std::filesystem::path> inputs_;
  std::map<std::filesystem::path, std::filesystem::path> outputs_;  // By their real paths.
};

}  // namespace granary
