// Reads and writes a folder of tensors in the layout of ONNX's tests: input_0.pb, input_1.pb,
// output_0.pb and so on, or the same as .npy.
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

// Reads a .npy file, or under any other extension a TensorProto.
Result<TensorData> ReadTensor(const std::filesystem::path& path);

// Returns whether the folder holds PREFIX_NUMBER in either format. `prefix` is "input" or "output".
bool HasTensor(const std::filesystem::path& folder, std::string_view prefix, size_t number);

// Reads PREFIX_K for each of `ports`. Fails if one is missing, exists in both formats, or differs
// from its port in type, rank or a fixed extent, and if there are more files than ports.
Result<TensorFiles> ReadTensors(const std::filesystem::path& folder, std::string_view prefix,
                                const std::vector<LoadedModel::Port>& ports);

// Writes output_K with `extension`, and makes the folder if it is missing. Writes none if one would
// overwrite an input.
Status WriteOutputs(const std::filesystem::path& folder, std::string_view extension,
                    const std::vector<LoadedModel::Port>& ports,
                    const std::vector<TensorData>& tensors);

}  // namespace granary
