// `granary verify`: compiles and runs test cases in ONNX's layout, and compares their outputs.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "tools/granary/common/model_options.h"

namespace granary {

struct VerifyOptions : ModelOptions {
  // Each holds model.onnx or model.onnxtxt, and folders named test_data_set_K.
  std::vector<std::filesystem::path> cases;
  // If set, the cases are data sets, for the model `name` that is compiled in this folder.
  std::filesystem::path compiled;
  std::string name;
  std::vector<std::filesystem::path> libraries;  // That define extern functions.
  double tolerance = 1e-4;                       // As a fraction of each element's scale.
  // Either of these replaces it, and holds each element to its own magnitude.
  std::optional<double> rtol;
  std::optional<double> atol;
};

// Goes on after a case that fails.
Status RunVerify(const VerifyOptions& options);

}  // namespace granary
