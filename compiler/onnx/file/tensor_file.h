// Files that hold one ONNX TensorProto, as the input_K.pb and output_K.pb of a test case do.
// Every error names the path.
#pragma once

#include <filesystem>
#include <string_view>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// The elements are a copy, so that later changes to the file do not reach them.
Result<TensorData> ReadTensorFile(const std::filesystem::path& path);

// Replaces `path` atomically.
Status WriteTensorFile(const std::filesystem::path& path, const TensorData& tensor,
                       std::string_view name = "");

}  // namespace granary
