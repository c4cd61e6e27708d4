#include "compiler/onnx/operators/node_reader.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/scalar.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

constexpr int64_t kMaxListLength = int64_t{1} << 16;

}  // namespace

NodeReader::NodeReader(const ModelNode& node, std::vector<std::optional<AnyValue>> inputs,
                       int64_t opset, GraphBuilder& builder, Guesses& guesses,
                       GraphImporter import_graph)
    : opset(opset),
      builder(builder),
      import_graph(std::move(import_graph)),
      node_(node),
      guesses_(guesses),
      inputs_(std::move(inputs)),
      is_attribute_read_(node.attributes.size()),
      is_input_read_(inputs_.size()) {}

size_t NodeReader::Guess(size_t choices, std::string if_undecided) {
  if (choices == 1) return 0;
  const std::string name = Format("{} {}", builder.origin, Join(node_.outputs, " "));
  guesses_.asked.push_back({name, choices, std::move(if_undecided)});
  const auto answer = guesses_.answers.find(name);
  return answer == guesses_.answers.end() ? 0 : std::min(answer->second, choices - 1);
}

int64_t NodeReader::Int(std::string_view name, int64_t fallback) {
  return Attribute<int64_t>(name).value_or(fallback);
}

bool NodeReader::Flag(std::string_view name, bool fallback) {
  const int64_t value = Int(name, fallback ? 1 : 0);
  // ONNX Runtime takes other numbers as false in some of its own operators, and as true in others.
  if (value != 0 && value != 1 && !node_.domain.empty()) {
    const auto attribute = std::ranges::find(node_.attributes, name, &ModelAttribute::name);
    is_attribute_read_[attribute - node_.attributes.begin()] = false;
  }
  return value != 0;
}

double NodeReader::Float(std::string_view name, float fallback) {
  return Attribute<float>(name).value_or(fallback);
}

Result<std::string> NodeReader::Choice(std::string_view name,
                                       const std::vector<std::string_view>& choices) {
  std::string choice = Attribute<std::string>(name).value_or(std::string(choices.front()));
  if (std::ranges::contains(choices, choice)) return choice;
  return Fail("{} '{}' is not supported, only {}", name, choice, Join(choices, ", "));
}

Result<int64_t> NodeReader::Axis(int64_t fallback, int64_t rank) {
  return ResolveAxis(Int("axis", fallback), rank);
}

Value NodeReader::Input(size_t index) {
  std::optional<Value> input = OptionalInput(index);
  if (!input) Bug("an operator reads an input that its table entry does not require");
  return *std::move(input);
}

std::optional<Value> NodeReader::OptionalInput(size_t index) {
  return AnyInput(index).transform(
      [](const AnyValue& any) { return std::get<Value>(any.content); });
}

Result<std::vector<Value>> NodeReader::AllInputs(size_t first) {
  return AsTensors(AnyInputs(first));
}

std::optional<AnyValue> NodeReader::AnyInput(size_t index) {
  if (index >= inputs_.size()) return std::nullopt;
  is_input_read_[index] = true;
  return inputs_[index];
}

Result<AnyValues> NodeReader::AnyInputs(size_t first) {
  AnyValues values;
  for (size_t index = first; index < inputs_.size(); ++index) {
    const std::optional<AnyValue> input = AnyInput(index);
    if (!input) return Fail("input {} is missing", index);
    values.push_back(*input);
  }
  return values;
}

std::string NodeReader::DescribeInput(size_t index, std::string_view role) const {
  return Format("input '{}' ({})", node_.inputs[index], role);
}

Result<Value> NodeReader::ListInput(size_t index, std::string_view role) {
  const std::optional<Value> input = OptionalInput(index);
  if (!input) return Fail("input {} ({}) is missing", index, role);
  if (input->rank() > 1 || ElementCount(input->shape).AsInteger() > kMaxListLength) {
    return Fail("{} must be a list of at most {} numbers, but has shape {}",
                DescribeInput(index, role), kMaxListLength, Print(input->shape));
  }
  return *input;
}

Result<std::vector<Expr>> NodeReader::Integers(size_t index, std::string_view role) {
  const Value list = GRANARY_TRY(ListInput(index, role));
  return WithContext(DescribeInput(index, role), builder.Integers(list));
}

Result<Shape> NodeReader::Extents(size_t index, std::string_view role) {
  const Value list = GRANARY_TRY(ListInput(index, role));
  return WithContext(DescribeInput(index, role), builder.Extents(list));
}

Result<TensorData> NodeReader::KnownInput(size_t index, std::string_view role) {
  const Value list = GRANARY_TRY(ListInput(index, role));
  const std::string context = DescribeInput(index, role);
  if (builder.IsKnown(list)) return WithContext(context, builder.Compute(list));
  // An empty list holds nothing that could depend on the inputs.
  if (list.shape == Shape{0}) return TensorData::Of(list.dtype, {0}, Ints{});
  const std::vector<std::string> sources = builder.InputsBehind(list);
  if (sources.empty()) {
    return Fail("{} must be known at compile time; --dim may fix it", context);
  }
  return Fail("{} must be known at compile time; --bind may fix '{}'", context,
              Join(sources, "' and '"));
}

Result<Ints> NodeReader::KnownInts(size_t index, std::string_view role) {
  const TensorData data = GRANARY_TRY(KnownInput(index, role));
  if (!IsSigned(data.dtype)) {
    return Fail("{} must hold signed integers, not {}", DescribeInput(index, role),
                Name(data.dtype));
  }
  return IntegersIn(data);
}

Result<std::vector<double>> NodeReader::KnownReals(size_t index, std::string_view role) {
  const TensorData data = GRANARY_TRY(KnownInput(index, role));
  std::vector<double> reals;
  for (int64_t position = 0; position < data.ElementCount(); ++position) {
    const Scalar element = ReadScalar(data.dtype, data.bytes.view, position);
    reals.push_back(ConvertScalar(data.dtype, DType::kF64, element).real());
  }
  return reals;
}

Result<std::optional<Ints>> NodeReader::IntsOf(std::string_view name, size_t index,
                                               int64_t input_since) {
  if (opset < input_since) return Attribute<Ints>(name);
  if (!OptionalInput(index)) return std::nullopt;
  return KnownInts(index, name);
}

bool NodeReader::WantsOutput(size_t index) const {
  return index < OutputCount() && !node_.outputs[index].empty();
}

void NodeReader::SetOutput(size_t index, Value value) { SetAnyOutput(index, {std::move(value)}); }

void NodeReader::SetAnyOutput(size_t index, AnyValue value) {
  if (WantsOutput(index)) outputs_[index] = std::move(value);
}

Result<Value> NodeReader::SetOutputs(const Result<Values>& values) {
  if (GRANARY_TRY(values).empty()) return Fail("it has no outputs");
  for (size_t index = 0; index < values->size(); ++index) SetOutput(index, (*values)[index]);
  return values->front();
}

Result<std::map<size_t, AnyValue>> NodeReader::Finish() && {
  for (size_t index = 0; index < node_.attributes.size(); ++index) {
    if (is_attribute_read_[index]) continue;
    return Fail("attribute '{}' is not supported in opset {}, or has the wrong type",
                node_.attributes[index].name, opset);
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index] || is_input_read_[index]) continue;
    return Fail("input {} ('{}') is not supported in opset {}", index, node_.inputs[index], opset);
  }
  for (size_t index = 0; index < OutputCount(); ++index) {
    if (!WantsOutput(index) || outputs_.contains(index)) continue;
    return Fail("output {} ('{}') is not supported", index, node_.outputs[index]);
  }
  return std::move(outputs_);
}

Result<Value> ConstantIfKnown(const Result<Value>& value) {
  if (!value || ElementCount(value->shape) != 1 || !value->builder->IsKnown(*value)) return value;
  // A value that is too costly to evaluate, or that faults, is left to run time.
  const Result<TensorData> data = value->builder->Compute(*value);
  return data ? Constant(*value->builder, *data) : value;
}

}  // namespace granary::onnx_import
