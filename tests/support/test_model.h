// Turns a few lines of ONNX text into a real model file with seeded weights, for tests.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "support/error.h"

namespace granary {

struct TestModelOptions {
  uint32_t seed = 1;
  bool external_data = false;  // Puts the weights in PATH.data.
};

// Writes the model that `text` describes. Each float input whose name starts with "w_" becomes an
// initializer that is uniform in [-1, 1), and each that starts with "p_" one that is positive,
// uniform in [0.5, 1.5):
//
//   <ir_version: 8, opset_import: ["" : 18]>
//   layer (float[2, 8] x, float[8, 4] w_dense) => (float[2, 4] y) { y = MatMul(x, w_dense) }
//
// The values depend on the seed and the order of the inputs, but not on their names.
Status WriteTestModel(const std::filesystem::path& path, std::string_view text,
                      const TestModelOptions& options = {});

}  // namespace granary
