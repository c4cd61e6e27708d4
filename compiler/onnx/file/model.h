// An ONNX model as plain data, so that only the files that read one include ONNX's headers.
// Nothing here has been checked against an operator's specification.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/frontend/extents.h"
#include "compiler/onnx/file/external_data.h"
#include "ir/tensor_data.h"
#include "support/error.h"
#include "support/input_files.h"

namespace granary::onnx_import {

// In one graph of the file, and in all once functions are expanded.
inline constexpr int64_t kMaxNodes = int64_t{1} << 19;

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// Fails for a type that is not supported.
Result<DType> DTypeFromOnnx(int64_t data_type);
int32_t DTypeToOnnx(DType dtype);

struct ModelGraph;
using Subgraph = std::shared_ptr<const ModelGraph>;

struct ModelAttribute {
  std::string name;
  // Holds std::monostate for the kinds that no supported operator takes, such as a type.
  std::variant<std::monostate, int64_t, float, std::string, Ints, Floats, Strings,
               Result<TensorData>, Subgraph>
      value;
  std::string reference;  // In a function: the attribute of the call that it stands for, if any.
};

struct ModelNode {
  std::string name;
  std::string domain;  // Empty for ONNX's own operators.
  std::string op_type;
  std::string overload;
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

struct ModelGraph {
  std::vector<DeclaredTensor> inputs;  // Without those that have an initializer.
  std::vector<DeclaredTensor> outputs;
  std::map<std::string, DeclaredTensor> intermediates;  // Those that the exporter declared.
  // One that cannot be read is an error of the node that uses it.
  std::map<std::string, Result<TensorData>> initializers;
  std::vector<ModelNode> nodes;
};

struct ModelFunction {
  int64_t opset = 0;  // Zero if it imports none.
  ModelGraph body;    // Its inputs and outputs have only their names.
  // Each one that a call may give, with its default.
  std::map<std::string, std::optional<ModelAttribute>> attributes;
};

// What a node must match to call a function: the domain, the operator and the overload.
using FunctionName = std::array<std::string, 3>;

struct Model {
  int64_t opset = 0;
  ModelGraph graph;
  std::map<FunctionName, ModelFunction> functions;
  InputFiles files;  // The model's own, and those of its external data.
};

// From the bytes of a FunctionProto that needs no external data.
Result<ModelFunction> DecodeFunction(std::string bytes);

// Tensors are slices of the mapped files, whose pages are not touched. Errors name the path.
Result<Model> ReadModel(const std::filesystem::path& path, const DeclaredData& declared = {});

}  // namespace granary::onnx_import
