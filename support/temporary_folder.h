// A TemporaryFolder is a new folder under $TMPDIR. Destroying it removes the folder and all that it
// holds.
#pragma once

#include <filesystem>
#include <utility>

#include "support/error.h"

namespace granary {

class TemporaryFolder {
 public:
  static Result<TemporaryFolder> Create();

  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace granary
