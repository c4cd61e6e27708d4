// Tracks the user's files that one piece of work reads. They are mapped and not copied, so another
// program, such as a trainer that saves a checkpoint, can change them while they are being read.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// An InputFiles keeps no file open or mapped, and is cheap to copy.
class InputFiles {
 public:
  // Maps a file as MapFile does, but refuses the pointer that Git LFS leaves in place of a file
  // that it has not fetched. If the file is later truncated, its bytes turn to zeros instead of
  // raising SIGBUS. So nothing made from them may be used until CheckUnchanged has passed, after
  // the last read.
  Result<SharedBytes> Map(const std::filesystem::path& path);

  // Fails if a file has been written, replaced or removed since it was mapped, or if its disk
  // failed.
  Status CheckUnchanged() const;

  // Returns `result`, unless CheckUnchanged fails. That error replaces any other, since a changed
  // file is the likely cause of both.
  template <typename T>
  Result<T> IfUnchanged(Result<T> result) const {
    GRANARY_TRY(CheckUnchanged());
    return result;
  }

  // Returns the mapped files' paths as they were given, in the order of mapping.
  std::vector<std::filesystem::path> Paths() const;

 private:
  struct File;

  std::vector<std::shared_ptr<const File>> files_;
};

}  // namespace granary
