#include "tests/conformance/shape_inputs.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string_view>
#include <vector>

namespace granary::conformance {
namespace {

// Whether an operator's input holds extents or axes.
bool IsShapeOrAxis(std::string_view op_type, size_t position) {
  static const std::map<std::string_view, std::vector<size_t>> positions = {
      {"AffineGrid", {1}},
      {"BlackmanWindow", {0}},
      {"CenterCropPad", {1}},
      {"Col2Im", {1, 2}},
      {"ConstantOfShape", {0}},
      {"CumProd", {1}},
      {"CumSum", {1}},
      {"DFT", {1, 2}},
      {"Expand", {1}},
      {"HammingWindow", {0}},
      {"HannWindow", {0}},
      {"MaxUnpool", {2}},
      {"MelWeightMatrix", {0, 1}},
      {"OneHot", {1}},
      {"Pad", {3}},
      {"Reshape", {1}},
      {"Resize", {3}},
      {"STFT", {1, 3}},
      {"Slice", {3}},
      {"Split", {1}},
      {"Squeeze", {1}},
      {"Tile", {1}},
      {"TopK", {1}},
      {"Unsqueeze", {1}},
  };
  if (op_type.starts_with("Reduce")) return position == 1;
  const auto found = positions.find(op_type);
  return found != positions.end() && std::ranges::contains(found->second, position);
}

// Adds the names of the values in `graph`, or around it, that reach a shape or an axis.
void MarkStructural(const onnx_import::ModelGraph& graph, std::set<std::string>& structural) {
  const auto is_structural = [&](const std::string& name) { return structural.contains(name); };
  for (const onnx_import::ModelNode& node : std::views::reverse(graph.nodes)) {
    const bool reads_values = node.op_type != "Shape" && node.op_type != "Size";
    const bool computes_shape = reads_values && std::ranges::any_of(node.outputs, is_structural);
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      if (node.inputs[position].empty()) continue;
      if (computes_shape || IsShapeOrAxis(node.op_type, position)) {
        structural.insert(node.inputs[position]);
      }
    }
    for (const onnx_import::ModelAttribute& attribute : node.attributes) {
      const auto* branch = std::get_if<onnx_import::Subgraph>(&attribute.value);
      if (branch == nullptr || node.op_type != "If") continue;
      for (const auto& [outer, inner] : std::views::zip(node.outputs, (*branch)->outputs)) {
        if (is_structural(outer)) structural.insert(inner.name);
      }
      MarkStructural(**branch, structural);
    }
  }
}

}  // namespace

std::set<std::string> ShapeInputs(const onnx_import::Model& model) {
  std::set<std::string> structural;
  MarkStructural(model.graph, structural);
  std::set<std::string> inputs;
  for (const onnx_import::DeclaredTensor& input : model.graph.inputs) {
    if (input.dtype && IsInteger(*input.dtype) && structural.contains(input.name)) {
      inputs.insert(input.name);
    }
  }
  return inputs;
}

}  // namespace granary::conformance
