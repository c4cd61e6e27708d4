// An ONNX model as plain data, so that only the files that read one include ONNX's headers.
// Nothing here has been checked against an operator's specification.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/tensor_data.h"
#include "support/error.h"

namespace granary::onnx_import {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

// Fails for a type that is not supported.
Result<DType> DTypeFromOnnx(int64_t data_type);

struct ModelAttribute {
  std::string name;
  // Holds std::monostate for the kinds that no supported operator takes, such as a graph.
  std::variant<std::monostate, int64_t, float, std::string, Ints, Floats, Result<TensorData>> value;
};

struct ModelNode {
  std::string name;
  std::string domain;  // Empty for ONNX's own operators.
  std::string op_type;
  std::vector<std::string> inputs;  // An empty name is an input or output that is left out.
  std::vector<std::string> outputs;
  std::vector<ModelAttribute> attributes;
};

struct DeclaredTensor {
  // A fixed extent, or the name by which --dim fixes it.
  using Dimension = std::variant<int64_t, std::string>;

  std::string name;
  Result<DType> dtype;
  std::optional<std::vector<Dimension>> shape;
};

struct Model {
  int64_t opset = 0;
  std::vector<DeclaredTensor> inputs;  // Without those that have an initializer.
  std::vector<DeclaredTensor> outputs;
  std::map<std::string, DeclaredTensor> intermediates;  // Those that the exporter declared.
  // One that cannot be read is an error of the node that uses it.
  std::map<std::string, Result<TensorData>> initializers;
  std::vector<ModelNode> nodes;
};

// Tensors are slices of the mapped files, whose pages are not touched. Errors name the path.
Result<Model> ReadModel(const std::filesystem::path& path);

}  // namespace granary::onnx_import
