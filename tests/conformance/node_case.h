// Reads one of ONNX's operator cases and tries to import it. Only the importer may refuse a case:
// whatever it accepts must then compile, and give the expected outputs.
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
  // The remaining fields are set only if the case is not refused.
  BoundInputs bound;  // The shape and axis inputs, if the case imports only with them bound.
  std::vector<TensorData> inputs;
  std::vector<TensorData> outputs;
  CaseTolerance tolerance;
  std::optional<std::string> erratum;  // Why `outputs` or `tolerance` had to be corrected.
  bool is_random = false;  // If so, `outputs` are one draw, and only their types and shapes hold.
};

// Returns the names of all cases, sorted.
std::vector<std::string> NodeCaseNames();

// Returns whether all of the case's inputs and outputs are tensors.
bool HasOnlyTensors(const std::string& name);

NodeCase ReadNodeCase(const std::string& name);

}  // namespace granary::conformance
