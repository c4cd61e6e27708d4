#include "compiler/onnx/model.h"

#include <onnx/onnx_pb.h>
#include <strings.h>

#include <string_view>
#include <utility>

#include "compiler/onnx/external_data.h"
#include "compiler/onnx/model_text.h"
#include "compiler/onnx/tensor_proto.h"
#include "compiler/onnx/wire.h"

namespace granary::onnx_import {
namespace {

using onnx::AttributeProto;
using onnx::GraphProto;

bool IsStandardDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

Result<ModelAttribute> DecodeAttribute(const SharedBytes& bytes, ExternalData& external_data) {
  AttributeProto proto;
  const auto tensors = GRANARY_TRY(ParseExcept(bytes, {AttributeProto::kTFieldNumber}, proto));
  const std::string& name = proto.name();
  if (!proto.ref_attr_name().empty()) return ModelAttribute{name};
  switch (proto.type()) {
    case AttributeProto::INT:
      return ModelAttribute{name, proto.i()};
    case AttributeProto::FLOAT:
      return ModelAttribute{name, proto.f()};
    case AttributeProto::STRING:
      return ModelAttribute{name, proto.s()};
    case AttributeProto::INTS:
      return ModelAttribute{name, Ints(proto.ints().begin(), proto.ints().end())};
    case AttributeProto::FLOATS:
      return ModelAttribute{name, Floats(proto.floats().begin(), proto.floats().end())};
    case AttributeProto::TENSOR:
      if (tensors.size() != 1) return Fail("attribute '{}' does not hold one tensor", name);
      return ModelAttribute{name,
                            GRANARY_TRY(DecodeTensor(tensors[0].payload, external_data)).data};
    default:
      return ModelAttribute{name};
  }
}

Result<ModelNode> DecodeNode(const SharedBytes& bytes, ExternalData& external_data) {
  onnx::NodeProto proto;
  const auto attributes =
      GRANARY_TRY(ParseExcept(bytes, {onnx::NodeProto::kAttributeFieldNumber}, proto));
  ModelNode node{.name = proto.name(),
                 .domain = IsStandardDomain(proto.domain()) ? "" : proto.domain(),
                 .op_type = proto.op_type(),
                 .inputs = {proto.input().begin(), proto.input().end()},
                 .outputs = {proto.output().begin(), proto.output().end()}};
  for (const WireField& attribute : attributes) {
    node.attributes.push_back(GRANARY_TRY(DecodeAttribute(attribute.payload, external_data)));
  }
  return node;
}

DeclaredTensor DecodeDeclaration(const onnx::ValueInfoProto& proto) {
  if (!proto.type().has_tensor_type()) {
    return {proto.name(), Fail("it is not a dense tensor, and nothing else is supported")};
  }
  const auto& type = proto.type().tensor_type();
  DeclaredTensor declared{proto.name(), DTypeFromOnnx(type.elem_type())};
  if (!type.has_shape()) return declared;
  auto& shape = declared.shape.emplace();
  for (const auto& dimension : type.shape().dim()) {
    // Exporters also write -1 and "?" for an extent that is unknown, and unrelated to any other.
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.emplace_back(dimension.dim_value());
    } else if (!dimension.dim_param().empty() && dimension.dim_param() != "?") {
      shape.emplace_back(dimension.dim_param());
    } else {
      shape.emplace_back(Format("{}:{}", proto.name(), shape.size()));
    }
  }
  return declared;
}

Result<Model> DecodeGraph(const SharedBytes& bytes, ExternalData& external_data) {
  GraphProto proto;
  const auto fields = GRANARY_TRY(ParseExcept(
      bytes, {GraphProto::kNodeFieldNumber, GraphProto::kInitializerFieldNumber}, proto));
  Model model;
  for (const auto& [number, payload] : fields) {
    if (number == GraphProto::kNodeFieldNumber) {
      model.nodes.push_back(GRANARY_TRY(DecodeNode(payload, external_data)));
      continue;
    }
    auto [name, data] = GRANARY_TRY(DecodeTensor(payload, external_data));
    if (!model.initializers.emplace(name, std::move(data)).second) {
      return Fail("two initializers are named '{}'", name);
    }
  }
  for (const auto& sparse : proto.sparse_initializer()) {
    model.initializers[sparse.values().name()] = Fail("sparse tensors are not supported");
  }
  for (const auto& input : proto.input()) {
    if (!model.initializers.contains(input.name()))
      model.inputs.push_back(DecodeDeclaration(input));
  }
  for (const auto& output : proto.output()) model.outputs.push_back(DecodeDeclaration(output));
  for (const auto& value : proto.value_info()) {
    model.intermediates.emplace(value.name(), DecodeDeclaration(value));
  }
  return model;
}

Result<Model> DecodeModel(const SharedBytes& bytes, ExternalData& external_data) {
  onnx::ModelProto proto;
  const auto graphs = GRANARY_TRY(ParseExcept(bytes, {onnx::ModelProto::kGraphFieldNumber}, proto));
  if (graphs.size() != 1) return Fail("it holds {} graphs instead of one", graphs.size());
  if (proto.opset_import().empty()) return Fail("it imports no opset, so it may be truncated");
  Model model = GRANARY_TRY(DecodeGraph(graphs[0].payload, external_data));
  for (const auto& opset : proto.opset_import()) {
    if (IsStandardDomain(opset.domain())) model.opset = opset.version();
  }
  return model;
}

}  // namespace

Result<Model> ReadModel(const std::filesystem::path& path) {
  SharedBytes bytes = GRANARY_TRY(MapDownloadedFile(path));
  if (bytes.view.empty()) return Fail("{}: the file is empty", path.string());
  if (strcasecmp(path.extension().c_str(), ".onnxtxt") == 0) {
    bytes = SharedBytes::Own(GRANARY_TRY(
        WithContext(path.string() + ": not valid ONNX text", EncodeModelText(bytes.view))));
  }
  ExternalData external_data(path.parent_path());
  return WithContext(path.string() + ": not a valid ONNX model", DecodeModel(bytes, external_data));
}

}  // namespace granary::onnx_import
