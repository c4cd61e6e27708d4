#include "compiler/onnx/file/model.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "compiler/onnx/file/external_data.h"
#include "compiler/onnx/file/model_text.h"
#include "compiler/onnx/file/tensor_proto.h"
#include "compiler/onnx/file/wire.h"
#include "support/user_file.h"

namespace granary::onnx_import {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;

constexpr int kMaxGraphDepth = 32;

bool IsStandardDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::string DomainOf(const std::string& domain) { return IsStandardDomain(domain) ? "" : domain; }

Opsets DecodeOpsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& opset : imports) opsets[DomainOf(opset.domain())] = opset.version();
  return opsets;
}

Result<ModelGraph> DecodeGraph(const SharedBytes& bytes, ExternalData& external_data, int depth);

Result<ModelAttribute> DecodeAttribute(const SharedBytes& bytes, ExternalData& external_data,
                                       int depth) {
  AttributeProto proto;
  const auto held = GRANARY_TRY(
      ParseExcept(bytes, {AttributeProto::kTFieldNumber, AttributeProto::kGFieldNumber}, proto));
  const auto holds = [&](int number) { return held.size() == 1 && held[0].number == number; };
  const std::string& name = proto.name();
  if (!proto.ref_attr_name().empty()) return ModelAttribute{name, {}, proto.ref_attr_name()};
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
    case AttributeProto::STRINGS:
      return ModelAttribute{name, Strings(proto.strings().begin(), proto.strings().end())};
    case AttributeProto::GRAPH:
      if (!holds(AttributeProto::kGFieldNumber))
        return Fail("attribute '{}' does not hold one graph", name);
      return ModelAttribute{name, std::make_shared<const ModelGraph>(GRANARY_TRY(
                                      DecodeGraph(held[0].payload, external_data, depth + 1)))};
    case AttributeProto::TENSOR:
      if (!holds(AttributeProto::kTFieldNumber))
        return Fail("attribute '{}' does not hold one tensor", name);
      return ModelAttribute{name, GRANARY_TRY(DecodeTensor(held[0].payload, external_data)).data};
    default:
      return ModelAttribute{name};
  }
}

Result<ModelNode> DecodeNode(const SharedBytes& bytes, ExternalData& external_data, int depth) {
  onnx::NodeProto proto;
  const auto attributes =
      GRANARY_TRY(ParseExcept(bytes, {onnx::NodeProto::kAttributeFieldNumber}, proto));
  ModelNode node{.name = proto.name(),
                 .domain = DomainOf(proto.domain()),
                 .op_type = proto.op_type(),
                 .overload = proto.overload(),
                 .inputs = {proto.input().begin(), proto.input().end()},
                 .outputs = {proto.output().begin(), proto.output().end()}};
  for (const WireField& attribute : attributes) {
    node.attributes.push_back(
        GRANARY_TRY(DecodeAttribute(attribute.payload, external_data, depth)));
  }
  return node;
}

std::string UnnamedAxis(const std::string& tensor, size_t axis) {
  return Format("{}:{}", tensor, axis);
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
      shape.emplace_back(UnnamedAxis(proto.name(), shape.size()));
    }
  }
  return declared;
}

Result<ModelGraph> DecodeGraph(const SharedBytes& bytes, ExternalData& external_data, int depth) {
  if (depth > kMaxGraphDepth) return Fail("graphs nest more than {} deep", kMaxGraphDepth);
  GraphProto proto;
  const auto fields = GRANARY_TRY(ParseExcept(
      bytes, {GraphProto::kNodeFieldNumber, GraphProto::kInitializerFieldNumber}, proto));
  ModelGraph graph{.name = proto.name(), .description = proto.doc_string()};
  for (const auto& [number, payload] : fields) {
    if (number == GraphProto::kNodeFieldNumber) {
      graph.nodes.push_back(GRANARY_TRY(DecodeNode(payload, external_data, depth)));
      continue;
    }
    auto [name, data] = GRANARY_TRY(DecodeTensor(payload, external_data));
    if (!graph.initializers.emplace(name, std::move(data)).second) {
      return Fail("two initializers are named '{}'", name);
    }
  }
  for (const auto& sparse : proto.sparse_initializer()) {
    graph.initializers[sparse.values().name()] = Fail("sparse tensors are not supported");
  }
  for (const auto& input : proto.input()) {
    if (!graph.initializers.contains(input.name()))
      graph.inputs.push_back(DecodeDeclaration(input));
  }
  for (const auto& output : proto.output()) graph.outputs.push_back(DecodeDeclaration(output));
  for (const auto& value : proto.value_info()) {
    graph.intermediates.emplace(value.name(), DecodeDeclaration(value));
  }
  return graph;
}

Result<std::pair<FunctionName, ModelFunction>> DecodeNamedFunction(const SharedBytes& bytes,
                                                                   ExternalData& external_data) {
  FunctionProto proto;
  const auto fields = GRANARY_TRY(ParseExcept(
      bytes, {FunctionProto::kNodeFieldNumber, FunctionProto::kAttributeProtoFieldNumber}, proto));
  ModelFunction function{.opsets = DecodeOpsets(proto.opset_import())};
  for (const std::string& name : proto.input()) function.body.inputs.push_back({name});
  for (const std::string& name : proto.output()) function.body.outputs.push_back({name});
  for (const std::string& name : proto.attribute()) function.attributes.try_emplace(name);
  for (const auto& [number, payload] : fields) {
    if (number == FunctionProto::kNodeFieldNumber) {
      function.body.nodes.push_back(GRANARY_TRY(DecodeNode(payload, external_data, 0)));
    } else {
      const ModelAttribute fallback = GRANARY_TRY(DecodeAttribute(payload, external_data, 0));
      function.attributes[fallback.name] = fallback;
    }
  }
  return std::pair(FunctionName{DomainOf(proto.domain()), proto.name(), proto.overload()},
                   std::move(function));
}

ModelMetadata DecodeMetadata(const ModelProto& proto, const Model& model) {
  const ModelGraph& graph = model.graph;
  ModelMetadata metadata{.producer_name = proto.producer_name(),
                         .domain = proto.domain(),
                         .description = proto.doc_string(),
                         .version = proto.model_version(),
                         .graph_name = graph.name,
                         .graph_description = graph.description};
  for (const auto& entry : proto.metadata_props()) metadata.properties[entry.key()] = entry.value();
  for (const DeclaredTensor& output : graph.outputs) {
    if (!output.shape) continue;
    std::vector<std::string>& names = metadata.output_axes[output.name] = {};
    for (const DeclaredTensor::Dimension& dimension : *output.shape) {
      const auto* name = std::get_if<std::string>(&dimension);
      const bool is_named = name != nullptr && *name != UnnamedAxis(output.name, names.size());
      names.push_back(is_named ? *name : "");
    }
  }
  // A function's ZipMap may give any output that is declared as no tensor.
  const bool has_inner_zip_map = std::ranges::any_of(model.functions, [](const auto& entry) {
    return std::ranges::contains(entry.second.body.nodes, "ZipMap", &ModelNode::op_type);
  });
  for (const ModelNode& node : graph.nodes) {
    if (node.op_type == "ZipMap") metadata.zip_map_outputs.append_range(node.outputs);
  }
  for (const DeclaredTensor& output : graph.outputs) {
    if (has_inner_zip_map && !output.dtype &&
        !std::ranges::contains(metadata.zip_map_outputs, output.name)) {
      metadata.zip_map_outputs.push_back(output.name);
    }
  }
  return metadata;
}

Result<Model> DecodeModel(const SharedBytes& bytes, ExternalData& external_data) {
  ModelProto proto;
  const auto fields = GRANARY_TRY(ParseExcept(
      bytes, {ModelProto::kGraphFieldNumber, ModelProto::kFunctionsFieldNumber}, proto));
  const auto graphs =
      std::ranges::count(fields, int{ModelProto::kGraphFieldNumber}, &WireField::number);
  if (graphs != 1) return Fail("it holds {} graphs instead of one", graphs);
  if (proto.opset_import().empty()) return Fail("it imports no opset, so it may be truncated");
  Model model{.opsets = DecodeOpsets(proto.opset_import())};
  for (const auto& [number, payload] : fields) {
    if (number == ModelProto::kGraphFieldNumber) {
      model.graph = GRANARY_TRY(DecodeGraph(payload, external_data, 0));
      continue;
    }
    auto [name, function] = GRANARY_TRY(DecodeNamedFunction(payload, external_data));
    if (!model.functions.emplace(name, std::move(function)).second) {
      return Fail("two functions are named '{}'", name[1]);
    }
  }
  model.metadata = DecodeMetadata(proto, model);
  return model;
}

}  // namespace

Result<ModelFunction> DecodeFunction(std::string bytes) {
  InputFiles no_files;
  ExternalData unused({}, {}, no_files);
  return GRANARY_TRY(DecodeNamedFunction(SharedBytes::Own(std::move(bytes)), unused)).second;
}

Result<Model> ReadModel(const std::filesystem::path& path, const DeclaredData& declared) {
  InputFiles files;
  SharedBytes bytes = GRANARY_TRY(files.Map(path));
  if (bytes.view.empty()) return Fail("{}: the file is empty", path.string());
  if (HasExtension(path, ".onnxtxt")) {
    const std::string text = GRANARY_TRY(ReadUserText(path));
    bytes = SharedBytes::Own(
        GRANARY_TRY(WithContext(path.string() + ": not valid ONNX text", EncodeModelText(text))));
  }
  ExternalData external_data(path, declared, files);
  Model model = GRANARY_TRY(files.IfUnchanged(WithContext(
      path.string() + ": cannot read it as an ONNX model", DecodeModel(bytes, external_data))));
  model.files = std::move(files);
  return model;
}

}  // namespace granary::onnx_import
