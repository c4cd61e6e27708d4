// Locates the test data that ONNX publishes, and lists the operators that exist.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary::conformance {

// Returns the data's folder, which Bazel passes in the environment to tests and to `bazel run`.
inline std::filesystem::path OnnxTestData() {
  const char* folder = std::getenv("ONNX_TEST_DATA");
  GRANARY_CHECK(folder != nullptr);
  return folder;
}

// A model may also leave this domain's name empty, as the importer's tables do.
constexpr std::string_view kStandardDomain = "ai.onnx";

struct OperatorVersion {
  std::string owner;  // It is "onnx" or "onnxruntime".
  std::string domain;
  std::string name;
  int64_t since = 0;
};

// Returns every version of the operators of ONNX and of ONNX Runtime, sorted.
inline std::vector<OperatorVersion> PublishedOperators() {
  std::ifstream text(OnnxTestData() / "operators.txt");
  std::vector<OperatorVersion> versions;
  for (OperatorVersion next; text >> next.owner >> next.domain >> next.name >> next.since;)
    versions.push_back(next);
  GRANARY_CHECK(text.eof() && !versions.empty());
  return versions;
}

}  // namespace granary::conformance
