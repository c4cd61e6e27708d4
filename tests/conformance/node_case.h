// One of ONNX's operator cases, and what the importer makes of it. Only the importer may refuse a
// case: whatever it takes must then compile, and give the expected outputs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"

namespace granary::conformance {

struct NodeCase {
  std::filesystem::path model;
  std::optional<std::string> refusal;
  // The rest is of a case that is not refused.
  BoundInputs bound;  // Its shapes and axes, if it does not import as it is.
  std::vector<TensorData> inputs;
  std::vector<TensorData> outputs;
  std::optional<std::string> erratum;  // What had to be corrected in `outputs`.
};

// Sorted.
std::vector<std::string> NodeCaseNames();

NodeCase ReadNodeCase(const std::string& name);

}  // namespace granary::conformance
