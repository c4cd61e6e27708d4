// `granary verify` compiles and runs test cases in ONNX's layout, and compares their outputs.
// `granary weights verify` checks weights files against their checksums.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/error.h"
#include "tools/granary/common/model_options.h"

namespace granary {

struct VerifyOptions : ModelOptions {
  // Each holds model.onnx or model.onnxtxt, and folders named test_data_set_K.
  std::vector<std::filesystem::path> cases;
  std::filesystem::path model;  // If set, it stands for each case's own.
  // If set, the cases are data sets, for the model `name` that is compiled in this folder.
  std::filesystem::path compiled;
  std::string name;
  std::vector<std::filesystem::path> libraries;  // These define the extern functions.
  uint64_t seed = 0;                             // Each data set starts from it.
  double tolerance = 1e-4;                       // As a fraction of each element's scale.
  // Setting either of these replaces `tolerance` with a bound from each element's own magnitude.
  std::optional<double> rtol;
  std::optional<double> atol;
  // For quantised models, either of these judges each output of floats by its Euclidean distance.
  std::optional<double> distance;  // The most that it may be, as a fraction of the expected norm.
  std::filesystem::path original;  // The model that was quantised.
};

// Checks every case, even after one fails.
Status RunVerify(const VerifyOptions& options);

struct WeightsOptions {
  std::vector<std::filesystem::path> files;
};

// Checks every file, even after one fails.
Status RunWeightsVerify(const WeightsOptions& options);

}  // namespace granary
