// One of ONNX's operator cases, and what the importer makes of it. Only the importer may refuse a
// case: whatever it takes must then compile, and give the expected outputs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {

struct NodeCase {
  std::filesystem::path model;
  std::optional<std::string> refusal;
  // The rest is of a case that is not refused.
  BoundInputs bound;  // Its shapes and axes, if it does not import as it is.
  std::vector<TensorData> inputs;
  std::vector<TensorData> outputs;
  Tolerance tolerance;
  std::optional<std::string> erratum;  // Why `outputs` or `tolerance` had to be corrected.
};

// Sorted.
std::vector<std::string> NodeCaseNames();

// Whether this is no case of ONNX's own, but one of too new an opset after its version converter.
inline bool IsConverted(const std::string& name) { return name.ends_with("_converted"); }

NodeCase ReadNodeCase(const std::string& name);

}  // namespace granary::conformance
