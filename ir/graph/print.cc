#include "ir/expr/text.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

std::string PrintValue(const std::optional<DType>& dtype) {
  return std::string(dtype ? Name(*dtype) : "");
}
std::string PrintValue(const std::vector<Expr>& values) { return Print(values); }
std::string PrintValue(DType dtype) { return std::string(Name(dtype)); }
std::string PrintValue(const std::string& text) { return Quote(text); }
std::string PrintValue(const auto& number) { return Format("{}", number); }
template <typename T>
std::string PrintValue(const std::vector<T>& values) {
  return Format("[{}]", Join(values, ", ", [](const T& value) { return PrintValue(value); }));
}

std::string PrintAttributes(const Attributes& attributes) {
  const Attributes defaults;
  std::vector<std::string> fields;
  Attributes::ForEachField([&](std::string_view name, auto field) {
    if (attributes.*field != defaults.*field) {
      fields.push_back(Format("{}={}", name, PrintValue(attributes.*field)));
    }
  });
  return fields.empty() ? "" : Format(" {{{}}}", Join(fields, ", "));
}

std::string PrintElements(const TensorData& data) {
  std::vector<std::string> elements;
  for (int64_t i = 0; i < data.ElementCount(); ++i) {
    elements.push_back(Print(data.dtype, ReadScalar(data.dtype, data.bytes.view, i)));
  }
  return Format(" [{}]", Join(elements, ", "));
}

std::string PrintIds(const std::vector<NodeId>& ids) {
  return Join(ids, ",", [](NodeId id) { return Format(" %{}", id); });
}

// For text that continues a line and ends with a line break of its own.
std::string Indented(std::string_view text) {
  std::string indented;
  for (const char c : text.substr(0, text.size() - 1))
    indented += c == '\n' ? "\n  " : std::string(1, c);
  return indented;
}

std::string PrintFields(std::span<const StructInfo> fields) {
  return Format("({})", Join(fields, ", ", [](const StructInfo& field) { return Print(field); }));
}

}  // namespace

std::string Print(const StructInfo& info) {
  switch (info.kind) {
    case StructInfo::Kind::kTensor:
      return Format("{}{}", Name(info.dtype), Print(info.shape));
    case StructInfo::Kind::kShape:
      return Format("shape{}", Print(info.shape));
    case StructInfo::Kind::kTuple:
      return PrintFields(info.fields);
    case StructInfo::Kind::kFunction:
      return Format("func{} {}", PrintFields(std::span(info.fields).first(info.fields.size() - 1)),
                    Print(info.fields.back()));
  }
  std::unreachable();
}

std::string Print(const Function& function) {
  std::string text = "func {\n";
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    const Node& node = function[id];
    text += Format("  %{} = {}{}", id, Name(node.op), PrintIds(node.inputs));
    if (IsData(node.op)) text += " " + Print(node.info);
    if (node.op == Op::kConstant) text += PrintElements(node.data);
    text += PrintAttributes(node.attributes);
    if (!node.origin.empty()) text += " " + Quote(node.origin);
    for (const auto& body : node.bodies) text += " " + Indented(Print(*body));
    text += Format(" : {}\n", Print(node.info));
  }
  return text + Format("  return{}\n}}\n", PrintIds(function.results));
}

std::string Print(const Module& module) {
  std::string text;
  for (const Function& function : module.functions) text += Print(function);
  return text + Print(module.main);
}

}  // namespace granary
