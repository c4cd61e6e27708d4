// Reads external data: the files beside an ONNX model that hold its tensors' elements.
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

// The paths that the user, with --data, or the build system allows as a model's external data.
struct DeclaredData {
  std::vector<std::filesystem::path> paths;  // The files and folders to which links may lead.
  // Bazel tracks only an action's declared inputs, so under it `paths` must name every file itself.
  bool is_for_bazel = false;
};

namespace onnx_import {

// Maps each external file once, through `files`, which must outlive this object.
//
// A model is untrusted, and any file that it names ends up in the weights. So a location must be
// relative and without "..", and a symbolic link is followed only into the model's folder, as given
// or as resolved, or to a declared path.
class ExternalData {
 public:
  ExternalData(const std::filesystem::path& model, const DeclaredData& declared, InputFiles& files);

  // Tells OutputGuard that the file at `location` is an input, so that no output overwrites it even
  // if none of its tensors can be read.
  void Protect(const std::string& location) const;

  // Returns the `size` bytes to which a tensor's external_data entries point. Fails if the entries
  // are malformed, or if the file is not allowed, missing or too short.
  Result<SharedBytes> Read(const std::map<std::string, std::string>& entries, uint64_t size);

 private:
  Result<SharedBytes> Map(const std::string& location);
  Status CheckAllowed(const std::filesystem::path& path) const;

  std::filesystem::path model_;
  bool is_for_bazel_;
  // The paths are absolute under Bazel, and otherwise canonical.
  std::set<std::filesystem::path> declared_;
  InputFiles& files_;
  std::map<std::filesystem::path, SharedBytes> mapped_;
};

}  // namespace onnx_import
}  // namespace granary
