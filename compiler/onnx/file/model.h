// Reads an ONNX model into plain structs, so that no code outside this folder needs ONNX's or
// protobuf's headers. Nothing here is checked against an operator's specification.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/onnx/file/external_data.h"
#include "ir/graph/model_metadata.h"
#include "ir/tensor_data.h"
#include "support/error.h"
#include "support/input_files.h"

namespace granary::onnx_import {

// This limit applies to each graph in the file, and to the whole model with functions expanded.
inline constexpr int64_t kMaxNodes = int64_t{1} << 19;

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// These convert from and to TensorProto.DataType. The first fails for an unsupported type.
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
  // Inside a function, this may name the caller's attribute that supplies the value.
  std::string reference;
};

struct ModelNode {
  std::string name;
  std::string domain;  // It is empty for ONNX's own operators.
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  // An empty name marks an omitted input or output.
  std::vector<std::string> outputs;
  std::vector<ModelAttribute> attributes;
};

// A ValueInfoProto. `dtype` is an error if the type is unsupported, and `shape` is nullopt if the
// rank is not declared.
struct DeclaredTensor {
  // A fixed extent, or the name by which --dim fixes it.
  using Dimension = std::variant<int64_t, std::string>;

  std::string name;
  Result<DType> dtype;
  std::optional<std::vector<Dimension>> shape;
};

struct ModelGraph {
  std::vector<DeclaredTensor> inputs;  // Inputs that have an initializer are not listed.
  std::vector<DeclaredTensor> outputs;
  std::map<std::string, DeclaredTensor> intermediates;  // The graph's value_info, by name.
  // An initializer that cannot be read holds its error, which the first node to use it reports.
  std::map<std::string, Result<TensorData>> initializers;
  std::vector<ModelNode> nodes;
  std::string name;
  std::string description;
};

// The version of each domain that a model or a function imports. The standard one has no name.
using Opsets = std::map<std::string, int64_t, std::less<>>;

struct ModelFunction {
  Opsets opsets;
  ModelGraph body;  // Its inputs and outputs have only their names.
  // The attributes that a call may pass, each with its default if it has one.
  std::map<std::string, std::optional<ModelAttribute>> attributes;
};

// A node calls a function if it has the same domain, operator and overload.
using FunctionName = std::array<std::string, 3>;

struct Model {
  Opsets opsets;
  ModelGraph graph;
  std::map<FunctionName, ModelFunction> functions;
  InputFiles files;  // The model file and its external data files.
  ModelMetadata metadata;
};

// Decodes the bytes of a FunctionProto, which must not refer to external data.
Result<ModelFunction> DecodeFunction(std::string bytes);

// Reads a .onnx file, or ONNX's text format if the path ends in .onnxtxt. Where they can be,
// tensors are slices of the mapped files, whose pages are not touched. Every error names the path.
Result<Model> ReadModel(const std::filesystem::path& path, const DeclaredData& declared = {});

}  // namespace granary::onnx_import
