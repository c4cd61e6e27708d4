#include "compiler/onnx/extern_call.h"
#include "compiler/frontend/encoded.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "support/c_identifier.h"

#include <algorithm>
#include <utility>

namespace granary::onnx_import {
namespace {

TensorData EmptyVector() { return TensorData::Of(DType::kF32, {0}, Floats{}); }

struct AsTensor {
  Result<TensorData> operator()(int64_t number) const {
    return TensorData::Of(DType::kI64, {}, Ints{number});
  }
  Result<TensorData> operator()(float number) const {
    return TensorData::Of(DType::kF32, {}, Floats{number});
  }
  Result<TensorData> operator()(const Ints& numbers) const {
    return TensorData::Of(DType::kI64, {std::ssize(numbers)}, numbers);
  }
  Result<TensorData> operator()(const Floats& numbers) const {
    return TensorData::Of(DType::kF32, {std::ssize(numbers)}, numbers);
  }
  Result<TensorData> operator()(const std::string& text) const {
    return TensorData{DType::kU8, {std::ssize(text)}, SharedBytes::Own(text)};
  }
  Result<TensorData> operator()(const Result<TensorData>& tensor) const { return tensor; }
  Result<TensorData> operator()(const auto& /*other*/) const {
    return Fail("only numbers, lists of them, a string or a tensor can go to an extern function");
  }
};

}  // namespace

Result<std::map<size_t, frontend::Value>> CallExtern(
    frontend::GraphBuilder& builder, const std::string& symbol, const ModelNode& node,
    const std::vector<std::optional<frontend::Value>>& inputs,
    const std::map<size_t, StructInfo>& results) {
  // Only the link knows the model's name, so it refuses the symbols that clash with the library's.
  GRANARY_TRY(CheckCIdentifier("the extern symbol", symbol));
  Node call{.op = Op::kExtern, .attributes = {.name = symbol}};
  for (const std::optional<frontend::Value>& input : inputs)
    call.inputs.push_back(input ? input->id
                                : GRANARY_TRY(frontend::Weight(builder, EmptyVector())).id);

  std::vector<ModelAttribute> attributes = node.attributes;
  std::ranges::sort(attributes, {}, &ModelAttribute::name);
  for (const ModelAttribute& attribute : attributes) {
    const TensorData data = GRANARY_TRY(WithContext(Format("attribute '{}'", attribute.name),
                                                    std::visit(AsTensor(), attribute.value)));
    call.inputs.push_back(GRANARY_TRY(frontend::Weight(builder, data)).id);
    call.attributes.labels.push_back(attribute.name);
  }

  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const StructInfo type =
        results.contains(index) ? results.at(index) : StructInfo::Tensor(DType::kF32, {0});
    call.attributes.dtypes.push_back(type.dtype);
    call.attributes.axes.push_back(type.rank());
    call.attributes.shape.append_range(type.shape);
  }
  const frontend::Value tuple = GRANARY_TRY(builder.Add(std::move(call)));
  std::map<size_t, frontend::Value> outputs;
  for (const auto& [index, type] : results) {
    const Attributes field{.index = static_cast<int64_t>(index)};
    outputs.emplace(index, GRANARY_TRY(builder.Add({Op::kField, {tuple.id}, field})));
  }
  return outputs;
}

Result<std::vector<StructInfo>> ReadOutputTypes(
    std::string_view text, const std::vector<std::optional<frontend::Value>>& inputs,
    const std::map<std::string, Expr>& extents) {
  Bindings known = extents;
  std::map<std::string, StructInfo> input_types;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::optional<frontend::Value>& input = inputs[index];
    if (!input) continue;
    input_types[Format("input{}", index)] = StructInfo::Tensor(input->dtype, input->shape);
    for (size_t axis = 0; axis < input->shape.size(); ++axis)
      known[Format("input{}.{}", index, axis)] = input->shape[axis];
  }
  TokenReader reader(text);
  const auto read_type = [&] -> Result<StructInfo> {
    const bool is_alike = reader.Accept("like");
    const DType dtype = is_alike ? DType::kF32 : GRANARY_TRY(ReadDType(reader));
    if (is_alike || reader.Peek() == "(") {
      GRANARY_TRY(reader.Expect("("));
      const std::string name = GRANARY_TRY(reader.Word());
      GRANARY_TRY(reader.Expect(")"));
      if (!input_types.contains(name)) return Fail("the node has no {}", name);
      return StructInfo::Tensor(is_alike ? input_types.at(name).dtype : dtype,
                                input_types.at(name).shape);
    }
    Shape shape = GRANARY_TRY(ReadIntegers(reader));
    for (Expr& extent : shape) {
      std::vector<std::string> names;
      CollectVariables(extent, names);
      for (const std::string& name : names) {
        if (!known.contains(name))
          return Fail("{} is neither an axis of the node's inputs nor a dimension of the model's",
                      name);
      }
      extent = Simplify(Substitute(extent, known));
    }
    return StructInfo::Tensor(dtype, shape);
  };
  std::vector<StructInfo> types{GRANARY_TRY(read_type())};
  while (reader.Accept(",")) types.push_back(GRANARY_TRY(read_type()));
  GRANARY_TRY(reader.ExpectEnd());
  return types;
}

Result<StructInfo> DeclaredType(const ModelGraph& graph, const std::string& name,
                                const std::map<std::string, Expr>& extents) {
  const DeclaredTensor* declared = nullptr;
  if (graph.intermediates.contains(name)) declared = &graph.intermediates.at(name);
  const auto output = std::ranges::find(graph.outputs, name, &DeclaredTensor::name);
  if (output != graph.outputs.end() && output->shape) declared = &*output;
  if (declared == nullptr || !declared->shape)
    return Fail(
        "the type and shape of its output '{}' are unknown; give them after the symbol, as in "
        "SYMBOL:like(input0) or SYMBOL:f32[input0.0, 4]",
        name);

  StructInfo type{.dtype = GRANARY_TRY(WithContext(Format("output '{}'", name), declared->dtype))};
  for (const DeclaredTensor::Dimension& dimension : *declared->shape) {
    const auto* label = std::get_if<std::string>(&dimension);
    if (label != nullptr && !extents.contains(*label)) {
      return Fail("axis {} of its output '{}' must be a number, or a dimension of an input",
                  type.rank(), name);
    }
    type.shape.push_back(label != nullptr ? extents.at(*label) : std::get<int64_t>(dimension));
  }
  return type;
}

}  // namespace granary::onnx_import
