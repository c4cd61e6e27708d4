// A folder of tensors in the layout of ONNX's tests: input_0.pb, input_1.pb, output_0.pb and so on,
// or the same as .npy.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/plan.h"
#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary {

struct TensorFiles {
  std::vector<TensorData> tensors;
  std::vector<std::filesystem::path> paths;
};

// Reads ROLE_K for each of `ports`. Fails if one is missing, is there in both formats, or has
// another type or shape than its port, and if there are more.
Result<TensorFiles> ReadTensors(const std::filesystem::path& folder, std::string_view role,
                                const std::vector<Plan::Port>& ports);

// Writes output_K with `extension`, and makes the folder if it is missing.
Status WriteOutputs(const std::filesystem::path& folder, std::string_view extension,
                    const std::vector<Plan::Port>& ports, const std::vector<TensorData>& tensors);

}  // namespace granary
