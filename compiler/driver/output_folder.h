// Replaces a compiled model's files together. Until Commit, the earlier ones stay as they were.
#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/file.h"

namespace granary {

class OutputFolder {
 public:
  explicit OutputFolder(std::filesystem::path path) : path_(std::move(path)) {}

  // Makes the folder if it is missing. The file lives as long as this object.
  Result<PendingFile*> Start(const std::string& name);
  Status Add(const std::string& name, std::string_view bytes);

  // Neither Ctrl-C nor another build of the same name can part a library from its weights: signals
  // are held back meanwhile, and such builds take turns.
  Status Commit(const std::string& model_name);

 private:
  std::filesystem::path path_;
  std::deque<PendingFile> files_;
};

}  // namespace granary
