// The files beside a model that hold its tensors' elements.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "support/bytes.h"
#include "support/error.h"

namespace granary::onnx_import {

// Maps each file once. A location may not be absolute or hold "..", but symbolic links are followed
// wherever they lead, because build sandboxes and model hubs are made of them.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The `size` bytes that a tensor's external_data entries point to.
  Result<SharedBytes> Read(const std::map<std::string, std::string>& entries, uint64_t size);

 private:
  Result<SharedBytes> Map(const std::string& location);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, SharedBytes> files_;
};

}  // namespace granary::onnx_import
