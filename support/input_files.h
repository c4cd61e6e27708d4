// The files of a user that one piece of work reads. They are mapped and not copied, so another
// program, such as a trainer that saves a checkpoint, can change them under the reader.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"

namespace granary {

// It keeps no file open or mapped, and is cheap to copy.
class InputFiles {
 public:
  // As MapFile, but refuses the pointer that Git LFS leaves in place of a file it has not fetched.
  // If the file is later truncated, its bytes turn to zeros instead of raising SIGBUS. So nothing
  // that is made from them may be used until CheckUnchanged has passed, after the last read.
  Result<SharedBytes> Map(const std::filesystem::path& path);

  // Fails if a file has been written, replaced or removed since it was mapped, or if its disk
  // failed.
  Status CheckUnchanged() const;

  // `result`, unless CheckUnchanged fails. A change is also the real cause of any other failure.
  template <typename T>
  Result<T> IfUnchanged(Result<T> result) const {
    GRANARY_TRY(CheckUnchanged());
    return result;
  }

  // As they were given, in the order of reading.
  std::vector<std::filesystem::path> Paths() const;

 private:
  struct File;

  std::vector<std::shared_ptr<const File>> files_;
};

}  // namespace granary
