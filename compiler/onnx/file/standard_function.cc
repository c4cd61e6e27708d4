#include "compiler/onnx/file/standard_function.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <exception>
#include <string>
#include <utility>
#include <vector>

namespace granary::onnx_import {
namespace {

using onnx::AttributeProto;

// The operators that are functions take only numbers, strings and lists of integers.
AttributeProto Encode(const ModelAttribute& attribute) {
  AttributeProto proto;
  proto.set_name(attribute.name);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&attribute.value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Ints>(&attribute.value)) {
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Assign(integers->begin(), integers->end());
  }
  return proto;
}

onnx::NodeProto Encode(const ModelNode& node) {
  onnx::NodeProto proto;
  proto.set_op_type(node.op_type);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const ModelAttribute& attribute : node.attributes)
    *proto.add_attribute() = Encode(attribute);
  return proto;
}

onnx::TypeProto Encode(const StructInfo& info) {
  onnx::TypeProto proto;
  proto.mutable_tensor_type()->set_elem_type(DTypeToOnnx(info.dtype));
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const Expr& extent : info.shape) {
    onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (const std::optional<int64_t> known = extent.AsInteger()) dimension.set_dim_value(*known);
  }
  return proto;
}

// A definition is written for one opset, which may be older than the model's.
int NewestUpTo(const std::vector<int>& versions, int64_t opset) {
  int newest = 0;
  for (const int version : versions) {
    if (version <= opset) newest = std::max(newest, version);
  }
  return newest;
}

Result<ModelFunction> Define(const ModelNode& node, int64_t opset,
                             std::span<const std::optional<StructInfo>> input_types) {
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(node.op_type, static_cast<int>(opset));
  if (schema == nullptr) return Fail("Granary has no definition of it in opset {}", opset);
  const onnx::NodeProto call = Encode(node);
  schema->Verify(call);

  onnx::FunctionProto proto;
  int version = NewestUpTo(schema->context_dependent_function_opset_versions(), opset);
  if (version != 0) {
    std::vector<onnx::TypeProto> types(input_types.size());
    for (size_t index = 0; index < types.size(); ++index) {
      if (const std::optional<StructInfo>& type = input_types[index]) types[index] = Encode(*type);
    }
    const onnx::FunctionBodyBuildContextImpl context(call, types);
    if (!schema->BuildContextDependentFunction(context, proto, version)) {
      return Fail("Granary has no definition of it for these attributes and types");
    }
  } else {
    version = NewestUpTo(schema->function_opset_versions(), opset);
    const onnx::FunctionProto* fixed = version != 0 ? schema->GetFunction(version) : nullptr;
    if (fixed == nullptr) return Fail("Granary has no definition of it in opset {}", opset);
    proto = *fixed;
  }
  for (const auto& [name, attribute] : schema->attributes()) {
    proto.add_attribute(name);
    if (attribute.default_value.has_type()) *proto.add_attribute_proto() = attribute.default_value;
  }
  ModelFunction function = GRANARY_TRY(DecodeFunction(proto.SerializeAsString()));
  function.opsets.emplace("", version);
  return function;
}

}  // namespace

int64_t NewestDefinedOpset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
}

Result<ModelFunction> StandardFunction(const ModelNode& node, int64_t opset,
                                       std::span<const std::optional<StructInfo>> input_types) {
  try {
    return Define(node, opset, input_types);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    return Fail("Granary cannot expand it from ONNX's definition: {}",
                message.substr(0, message.find('\n')));
  }
}

}  // namespace granary::onnx_import
