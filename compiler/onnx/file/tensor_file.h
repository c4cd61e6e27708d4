// Reads and writes files that hold one ONNX TensorProto, such as the input_K.pb and output_K.pb of
// a test case. Every error names the path.
#pragma once

#include <filesystem>
#include <string_view>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

// Returns a copy of the elements, so that later changes to the file do not affect them.
Result<TensorData> ReadTensorFile(const std::filesystem::path& path);

// Replaces `path` atomically. Fails for a tensor of 2 GiB or more, which protobuf cannot encode.
Status WriteTensorFile(const std::filesystem::path& path, const TensorData& tensor,
                       std::string_view name = "");

}  // namespace granary
