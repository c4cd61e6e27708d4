#include "compiler/onnx/file/input_names.h"

#include "compiler/onnx/file/model.h"

namespace granary {

Result<std::vector<std::string>> ReadInputNames(const std::filesystem::path& model) {
  const onnx_import::Model read = GRANARY_TRY(onnx_import::ReadModel(model));
  std::vector<std::string> names;
  names.reserve(read.graph.inputs.size());
  for (const onnx_import::DeclaredTensor& input : read.graph.inputs) names.push_back(input.name);
  return names;
}

}  // namespace granary
