// The files beside a model that hold its tensors' elements.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/error.h"
#include "support/input_files.h"

namespace granary {

// What the user or the build system vouches for as a model's external data.
struct DeclaredData {
  std::vector<std::filesystem::path> paths;  // Files, or folders, into which links may lead.
  // Bazel rebuilds only for the inputs of an action, so there `paths` must name every file itself.
  bool is_for_bazel = false;
};

namespace onnx_import {

// Maps each file once, through `files`. A model may come from anyone, and whatever it names ends up
// in the weights. So a location may not be absolute or hold "..", and a symbolic link is followed
// only into the model's folder, as given or as resolved, or to what is declared.
class ExternalData {
 public:
  ExternalData(const std::filesystem::path& model, const DeclaredData& declared, InputFiles& files);

  // Keeps outputs off the file at `location`, even if no tensor in it can be read.
  void Protect(const std::string& location) const;

  // The `size` bytes that a tensor's external_data entries point to.
  Result<SharedBytes> Read(const std::map<std::string, std::string>& entries, uint64_t size);

 private:
  Result<SharedBytes> Map(const std::string& location);
  Status CheckAllowed(const std::filesystem::path& path) const;

  std::filesystem::path model_;
  bool is_for_bazel_;
  std::set<std::filesystem::path> declared_;  // Absolute for Bazel, and otherwise resolved.
  InputFiles& files_;
  std::map<std::filesystem::path, SharedBytes> mapped_;
};

}  // namespace onnx_import
}  // namespace granary
