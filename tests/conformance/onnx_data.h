// Locates the test data that ONNX publishes.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "support/error.h"

namespace granary::conformance {

// Returns the data's folder, which Bazel passes in the environment to tests and to `bazel run`.
inline std::filesystem::path OnnxTestData() {
  const char* folder = std::getenv("ONNX_TEST_DATA");
  GRANARY_CHECK(folder != nullptr);
  return folder;
}

}  // namespace granary::conformance
