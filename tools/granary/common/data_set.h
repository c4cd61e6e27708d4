// A folder of tensors in the layout of ONNX's tests: input_0.pb, input_1.pb, output_0.pb and so on,
// or the same as .npy.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor_data.h"
#include "support/error.h"
#include "tools/model_io/loaded_model.h"

namespace granary {

struct TensorFiles {
  std::vector<TensorData> tensors;
  std::vector<std::filesystem::path> paths;
};

// A file that does not end in .npy must hold a TensorProto.
Result<TensorData> ReadTensor(const std::filesystem::path& path);

bool HasTensor(const std::filesystem::path& folder, std::string_view role, size_t number);

// Reads ROLE_K for each of `ports`. Fails if one is missing, is there in both formats, or has
// another type, rank or fixed extent than its port, and if there are more.
Result<TensorFiles> ReadTensors(const std::filesystem::path& folder, std::string_view role,
                                const std::vector<LoadedModel::Port>& ports);

// Writes output_K with `extension`, and makes the folder if it is missing. Writes none if one would
// overwrite an input.
Status WriteOutputs(const std::filesystem::path& folder, std::string_view extension,
                    const std::vector<LoadedModel::Port>& ports,
                    const std::vector<TensorData>& tensors);

}  // namespace granary
