#include "ir/graph/text.h"

#include <cstdlib>
#include <map>
#include <ranges>
#include <utility>

#include "ir/expr/text.h"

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

// Indents every line of `text` but the first, and drops its final line break.
std::string Indented(std::string_view text) {
  std::string indented;
  for (const char c : text.substr(0, text.size() - 1))
    indented += c == '\n' ? "\n  " : std::string(1, c);
  return indented;
}

std::string PrintFields(std::span<const StructInfo> fields) {
  return Format("({})", Join(fields, ", ", [](const StructInfo& field) { return Print(field); }));
}

constexpr int64_t kMaxWeightBytes = int64_t{1} << 30;

// Parsed weights share one block of zeros, whose pages take no memory since nothing writes them.
SharedBytes Zeros(int64_t size) {
  static const auto* const zeros = static_cast<const char*>(std::calloc(kMaxWeightBytes, 1));
  GRANARY_CHECK(zeros != nullptr);
  // An owner of its own tells each weight from the others.
  return {std::string_view(zeros, size), std::make_shared<char>()};
}

Result<StructInfo> ReadInfo(TokenReader& reader, int depth = 0) {
  if (depth > TokenReader::kMaxDepth) return reader.Refuse("the type is nested too deeply");
  StructInfo info;
  const bool is_function = reader.Accept("func");
  if (reader.Peek() == "(") {
    info.kind = is_function ? StructInfo::Kind::kFunction : StructInfo::Kind::kTuple;
    info.fields = GRANARY_TRY(reader.List("(", ")", [&] { return ReadInfo(reader, depth + 1); }));
    if (is_function) info.fields.push_back(GRANARY_TRY(ReadInfo(reader, depth + 1)));
    return info;
  }
  if (is_function) return reader.Expected("'('");
  if (reader.Accept("shape")) {
    info.kind = StructInfo::Kind::kShape;
  } else {
    info.dtype = GRANARY_TRY(ReadDType(reader));
  }
  info.shape = GRANARY_TRY(ReadIntegers(reader));
  return info;
}

Result<TensorData> ReadData(TokenReader& reader, Op op) {
  const DType dtype = GRANARY_TRY(ReadDType(reader));
  std::vector<int64_t> shape = GRANARY_TRY(reader.List("[", "]", [&] { return reader.Integer(); }));
  if (op == Op::kWeight) {
    const int64_t count = ElementCount(ToShape(shape)).value().integer;
    if (count < 0 || count > kMaxWeightBytes / ByteSize(dtype)) {
      return reader.Refuse("the weight is too large");
    }
    return TensorData{dtype, std::move(shape), Zeros(count * ByteSize(dtype))};
  }
  const std::vector<Scalar> elements =
      GRANARY_TRY(reader.List("[", "]", [&] { return ReadNumber(reader, dtype); }));
  std::string bytes(elements.size() * ByteSize(dtype), '\0');
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    WriteScalar(dtype, bytes.data(), i, elements[i]);
  }
  return TensorData{dtype, std::move(shape), SharedBytes::Own(std::move(bytes))};
}

template <typename T>
Result<T> ReadValue(TokenReader& reader) {
  if constexpr (std::is_same_v<T, std::optional<DType>> || std::is_same_v<T, DType>) {
    return ReadDType(reader);
  } else if constexpr (std::is_same_v<T, Expr>) {
    return ReadExpr(reader);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return reader.Quoted();
  } else if constexpr (std::ranges::range<T>) {
    return reader.List("[", "]", [&] { return ReadValue<typename T::value_type>(reader); });
  } else if constexpr (std::is_same_v<T, double>) {
    return ReadNumber(reader, DType::kF64).transform(&Scalar::real);
  } else if constexpr (std::is_same_v<T, bool>) {
    return GRANARY_TRY(ReadNumber(reader, DType::kBool)).integer != 0;
  } else {
    return reader.Integer();
  }
}

// Reads one `name=value` into `attributes`, and returns the name.
Result<std::string> ReadAttribute(TokenReader& reader, Attributes& attributes) {
  std::string name = GRANARY_TRY(reader.Word());
  GRANARY_TRY(reader.Expect("="));
  Status status = reader.Refuse(Format("there is no attribute '{}'", name));
  Attributes::ForEachField([&]<typename T>(std::string_view field_name, T Attributes::* field) {
    if (field_name != name) return;
    status = ReadValue<T>(reader).transform([&](T value) { attributes.*field = std::move(value); });
  });
  GRANARY_TRY(status);
  return name;
}

class FunctionParser {
 public:
  FunctionParser(TokenReader& reader, std::span<const Function> callees, int depth = 0)
      : reader_(reader), callees_(callees), depth_(depth) {}

  Result<Function> Run() {
    if (depth_ > TokenReader::kMaxDepth) return reader_.Refuse("the bodies are nested too deeply");
    GRANARY_TRY(reader_.Expect("func"));
    GRANARY_TRY(reader_.Expect("{"));
    while (!reader_.Accept("return")) GRANARY_TRY(ReadNode());
    if (reader_.Peek() != "}") function_.results = GRANARY_TRY(ReadIds());
    GRANARY_TRY(reader_.Expect("}"));
    return std::move(function_);
  }

 private:
  Result<std::vector<NodeId>> ReadIds() {
    std::vector<NodeId> ids;
    do {
      const auto known = ids_.find(reader_.Peek());
      if (known == ids_.end()) return reader_.Expected("an earlier value");
      ids.push_back(known->second);
      reader_.Take();
    } while (reader_.Accept(","));
    return ids;
  }

  Status ReadNode() {
    const std::string_view name = reader_.Peek();
    if (!name.starts_with('%') || ids_.contains(name))
      return reader_.Expected("a new value or 'return'");
    const TokenReader start = reader_;
    reader_.Take();
    GRANARY_TRY(reader_.Expect("="));

    Node node{.op = GRANARY_TRY(reader_.Keyword("an operator", OpNamed))};
    if (IsData(node.op)) {
      node.data = GRANARY_TRY(ReadData(reader_, node.op));
    } else if (ClassOf(node.op) != OpClass::kSource && reader_.Peek().starts_with('%')) {
      node.inputs = GRANARY_TRY(ReadIds());
    }
    if (reader_.Peek() == "{") {
      GRANARY_TRY(reader_.List("{", "}", [&] { return ReadAttribute(reader_, node.attributes); }));
    }
    if (reader_.Peek().starts_with('"')) node.origin = GRANARY_TRY(reader_.Quoted());
    while (reader_.Peek() == "func") {
      node.bodies.push_back(std::make_shared<const Function>(
          GRANARY_TRY(FunctionParser(reader_, {}, depth_ + 1).Run())));
    }

    const Result<NodeId> id = function_.Add(std::move(node), callees_);
    if (!id) return start.Refuse(id.error().message);
    if (reader_.Accept(":") && GRANARY_TRY(ReadInfo(reader_)) != function_[*id].info) {
      return start.Refuse(Format("{} is {}", name, Print(function_[*id].info)));
    }
    ids_[name] = *id;
    return {};
  }

  TokenReader& reader_;
  std::span<const Function> callees_;
  int depth_;
  Function function_;
  std::map<std::string_view, NodeId> ids_;
};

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

Result<Function> ParseFunction(std::string_view text) {
  TokenReader reader(text);
  Function function = GRANARY_TRY(FunctionParser(reader, {}).Run());
  GRANARY_TRY(reader.ExpectEnd());
  return function;
}

Result<Module> ParseModule(std::string_view text) {
  TokenReader reader(text);
  Module module;
  while (true) {
    module.main = GRANARY_TRY(FunctionParser(reader, module.functions).Run());
    if (reader.Peek().empty()) return module;
    module.functions.push_back(std::move(module.main));
  }
}

}  // namespace granary
