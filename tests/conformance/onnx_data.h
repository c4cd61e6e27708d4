#pragma once

#include <cstdlib>
#include <filesystem>

#include "support/error.h"

namespace granary::conformance {

// The folder of ONNX's test data, which Bazel names to tests and to `bazel run` alike.
inline std::filesystem::path OnnxTestData() {
  const char* folder = std::getenv("ONNX_TEST_DATA");
  GRANARY_CHECK(folder != nullptr);
  return folder;
}

}  // namespace granary::conformance
