#include "compiler/onnx/scope.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/extern_call.h"
#include "compiler/onnx/file/standard_function.h"
#include "compiler/onnx/node_order.h"
#include "compiler/onnx/operators/node_reader.h"

namespace granary::onnx_import {
namespace {

// This limit stops a function that calls itself.
constexpr int kMaxDepth = 48;

std::string NameOf(const ModelNode& node) {
  if (!node.name.empty()) return node.name;
  return node.outputs.empty() ? node.op_type : Format("{}:{}", node.op_type, node.outputs[0]);
}

using Tensors = std::vector<std::optional<Value>>;

Result<Tensors> TensorsIn(const std::vector<std::optional<AnyValue>>& inputs) {
  Tensors tensors(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index]) continue;
    Result<Value> tensor = AsTensor(*inputs[index]);
    if (!tensor) return std::unexpected(WithContext(Format("input {}", index), tensor).error());
    tensors[index] = *std::move(tensor);
  }
  return tensors;
}

// Casts the 16-bit floats among `inputs` to f32, and returns the type to round f32 outputs to.
Result<DType> Widen(Tensors& inputs) {
  std::optional<DType> first;
  for (std::optional<Value>& input : inputs) {
    if (!input || !IsFloat(input->dtype)) continue;
    if (!first) first = input->dtype;
    input = GRANARY_TRY(Widened(*input));
  }
  return first && IsShortFloat(*first) ? *first : DType::kF32;
}

// Replaces each very large extent by a variable, so that extents cannot grow exponentially.
Result<Value> AliasLargeExtents(const Value& value) {
  Shape shape = value.shape;
  for (Expr& extent : shape) {
    if (SizeOf(extent) > kMaxExprSize) extent = GRANARY_TRY(value.builder->Alias(extent));
  }
  return shape == value.shape ? value : EnsureShape(value, shape);
}

}  // namespace

std::string QualifiedOperator(const ModelNode& node) {
  return node.domain.empty() ? node.op_type : Format("{}.{}", node.domain, node.op_type);
}

std::string Describe(const ModelNode& node) {
  return Format("node '{}' ({})", NameOf(node), QualifiedOperator(node));
}

Status Scope::Define(const std::string& name, const AnyValue& value) {
  if (graph_.initializers.contains(name) || !values_.emplace(name, value).second) {
    return Fail("the name '{}' is defined twice", name);
  }
  return {};
}

// An initializer enters the graph at its first use.
Result<AnyValue> Scope::Find(const std::string& name) {
  if (const auto found = values_.find(name); found != values_.end()) {
    if (found->second) return *found->second;
    state_.used_poisoned_value = true;
    return Fail("'{}' has no value", name);
  }
  const auto initializer = graph_.initializers.find(name);
  if (initializer == graph_.initializers.end() && outer_ != nullptr) return outer_->Find(name);
  std::optional<AnyValue>& value = values_[name];  // So that a problem is reported only once.
  if (initializer == graph_.initializers.end()) {
    return Fail("'{}' is not an input, an initializer or the output of an earlier node", name);
  }
  const Result<TensorData>& data = initializer->second;
  if (!data) return Fail("initializer '{}': {}", name, data.error().message);
  value = AnyValue{GRANARY_TRY(Weight(state_.builder, *data, name))};
  return *value;
}

Result<AnyValue> Scope::FindOutput(const DeclaredTensor& output) {
  AnyValue value = GRANARY_TRY(Find(output.name));
  CompareRank(output, value);
  return value;
}

// Exporters leave stale declarations, and runtimes let them pass. So one only counts against a
// guess.
void Scope::CompareRank(const DeclaredTensor& declared, const AnyValue& value) {
  const auto* tensor = std::get_if<Value>(&value.content);
  if (tensor != nullptr && declared.shape && declared.shape->size() != tensor->shape.size())
    state_.guesses.Doubt();
}

bool Scope::IsDefined(const std::string& name) const {
  return values_.contains(name) || graph_.initializers.contains(name) ||
         std::ranges::contains(call_.omitted, name) ||
         (outer_ != nullptr && outer_->IsDefined(name));
}

std::vector<const ModelNode*> Scope::NodesInOrder() const {
  return InTopologicalOrder(graph_.nodes, std::bind_front(&Scope::IsDefined, this));
}

Status Scope::ImportNode(const ModelNode& node) {
  if (depth_ > kMaxDepth) return Fail("functions and bodies nest more than {} deep", kMaxDepth);
  // Inlining can grow exponentially, if each function calls the next one twice.
  if (++state_.imported_nodes > kMaxNodes && depth_ > 0) {
    return Fail("the model expands to more than {} nodes", kMaxNodes);
  }
  state_.builder.origin = call_.is_standard      ? call_.origin
                          : call_.origin.empty() ? NameOf(node)
                                                 : Format("{}/{}", call_.origin, NameOf(node));
  for (auto& [index, value] : GRANARY_TRY(Run(Resolve(node)))) {
    const std::string& name = node.outputs[index];
    if (auto* tensor = std::get_if<Value>(&value.content))
      *tensor = GRANARY_TRY(AliasLargeExtents(*tensor));
    if (const auto declared = graph_.intermediates.find(name);
        declared != graph_.intermediates.end())
      CompareRank(declared->second, value);
    GRANARY_TRY(Define(name, value));
  }
  return {};
}

// Returns `node` with the enclosing call's attributes substituted for references to them, and
// without the inputs that the call omits.
ModelNode Scope::Resolve(const ModelNode& node) const {
  ModelNode resolved = node;
  for (std::string& name : resolved.inputs) {
    if (std::ranges::contains(call_.omitted, name) && !values_.contains(name)) name.clear();
  }
  if (call_.origin.empty()) return resolved;
  resolved.attributes.clear();
  for (const ModelAttribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      resolved.attributes.push_back(attribute);
    } else if (const auto given = call_.attributes.find(attribute.reference);
               given != call_.attributes.end()) {
      resolved.attributes.push_back({attribute.name, given->second.value});
    }
  }
  return resolved;
}

Result<Scope::Inputs> Scope::InputsOf(const ModelNode& node) {
  Inputs inputs(node.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!node.inputs[index].empty()) inputs[index] = GRANARY_TRY(Find(node.inputs[index]));
  }
  return inputs;
}

Result<Scope::Outputs> Scope::Run(const ModelNode& node) {
  if (state_.externs.empty() || call_.is_standard) return Expand(node);
  const std::string domain = node.domain.empty() ? "ai.onnx" : node.domain;
  for (const std::string& name : {domain + "." + node.op_type, node.op_type}) {
    if (!state_.externs.contains(name)) continue;
    state_.used_externs.insert(name);
    return RunExtern(state_.externs.at(name), node);
  }
  return Expand(node);
}

// The outputs' types come from the flag, or else from a trial expansion of the operator, whose
// nodes are discarded. Exporters leave stale declarations, so those are the last resort.
Result<Scope::Outputs> Scope::RunExtern(const std::string& function, const ModelNode& node) {
  const Tensors inputs = GRANARY_TRY(TensorsIn(GRANARY_TRY(InputsOf(node))));
  GraphBuilder& builder = state_.builder;
  const std::string origin = builder.origin;
  BodyNodes discarded;
  std::map<size_t, StructInfo> types;
  std::ignore = builder.BuildBody(discarded, [&] -> Result<Values> {
    for (const auto& [index, output] : GRANARY_TRY(Expand(node))) {
      const Value value = GRANARY_TRY(AsTensor(output));
      const auto depends_on_data = [&](const Expr& extent) { return builder.IsLocal(extent); };
      if (std::ranges::none_of(value.shape, depends_on_data))
        types[index] = StructInfo::Tensor(value.dtype, value.shape);
    }
    return {};
  });
  builder.origin = origin;
  // A C++ name is no symbol followed by types, and is refused as a whole.
  const std::string symbol =
      function.contains("::") ? function : function.substr(0, function.find(':'));
  if (symbol != function) {
    const std::vector<StructInfo> given = GRANARY_TRY(
        WithContext(Format("the types in '{}'", function),
                    ReadOutputTypes(function.substr(symbol.size() + 1), inputs, state_.extents)));
    if (given.size() < node.outputs.size())
      return Fail("it has {} outputs, but '{}' gives {} types", node.outputs.size(), function,
                  given.size());
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (!node.outputs[index].empty()) types[index] = given[index];
    }
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (!types.contains(index) && !node.outputs[index].empty())
      types[index] = GRANARY_TRY(DeclaredType(graph_, node.outputs[index], state_.extents));
  }
  Outputs outputs;
  for (const auto& [index, value] : GRANARY_TRY(CallExtern(builder, symbol, node, inputs, types)))
    outputs[index] = {value};
  return outputs;
}

Result<Scope::Outputs> Scope::Expand(const ModelNode& node) {
  const auto& functions = state_.model.functions;
  const auto local = functions.find({node.domain, node.op_type, node.overload});
  if (local != functions.end() && !call_.is_standard) {
    return Call(local->second, node, GRANARY_TRY(InputsOf(node)), false);
  }
  const VersionedOperator found = GRANARY_TRY(OperatorOf(node, opsets_));
  Inputs inputs = GRANARY_TRY(InputsOf(node));
  if (found.row.import_any != nullptr) return RunOperator(found, node, inputs);

  Tensors tensors = GRANARY_TRY(TensorsIn(inputs));
  const DType narrow =
      found.row.short_floats == ShortFloats::kWidened ? GRANARY_TRY(Widen(tensors)) : DType::kF32;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (tensors[index]) inputs[index] = AnyValue{*tensors[index]};
  }
  Outputs outputs = GRANARY_TRY(RunOperator(found, node, inputs));
  for (auto& [index, output] : outputs) {
    const Value value = GRANARY_TRY(AsTensor(output));
    if (value.dtype == DType::kF32) output = {GRANARY_TRY(Rounded(value, narrow))};
  }
  return outputs;
}

Result<Scope::Outputs> Scope::RunOperator(const VersionedOperator& found, const ModelNode& node,
                                          const Inputs& inputs) {
  const auto& [row, opset] = found;
  NodeReader reader(node, inputs, opset, state_.builder, state_.guesses,
                    std::bind_front(&Scope::ImportBody, this));
  if (row.import_any != nullptr) {
    for (size_t index = 0; const AnyValue& output : GRANARY_TRY(row.import_any(reader)))
      reader.SetAnyOutput(index++, output);
  } else if (row.import != nullptr) {
    reader.SetOutput(0, GRANARY_TRY(row.import(reader)));
  } else {
    GRANARY_TRY(CheckChoices(reader));
    std::vector<std::optional<StructInfo>> types;
    for (const std::optional<Value>& input : GRANARY_TRY(TensorsIn(inputs))) {
      types.push_back(input ? std::optional(StructInfo::Tensor(input->dtype, input->shape))
                            : std::nullopt);
    }
    return Call(GRANARY_TRY(StandardFunction(node, opset, types)), node, inputs, true);
  }
  return std::move(reader).Finish();
}

Result<Scope::Outputs> Scope::Call(const ModelFunction& function, const ModelNode& node,
                                   const Inputs& inputs, bool is_standard) {
  const ModelGraph& body = function.body;
  if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
    return Fail("the function has only {} inputs and {} outputs", body.inputs.size(),
                body.outputs.size());
  }
  GRANARY_TRY(CheckStandardOpset(function.opsets));
  Opsets opsets = function.opsets;
  opsets.insert_range(opsets_);
  Scope callee(state_, body, std::move(opsets), depth_ + 1);
  callee.call_ = {.origin = state_.builder.origin, .is_standard = is_standard};
  for (const ModelAttribute& attribute : node.attributes) {
    // A graph would see the function's values instead of those around the call.
    if (!function.attributes.contains(attribute.name) ||
        std::holds_alternative<Subgraph>(attribute.value)) {
      return Fail("attribute '{}' is not supported", attribute.name);
    }
    callee.call_.attributes.emplace(attribute.name, attribute);
  }
  for (const auto& [name, fallback] : function.attributes) {
    if (fallback) callee.call_.attributes.emplace(name, *fallback);
  }
  for (size_t index = 0; index < body.inputs.size(); ++index) {
    if (index < inputs.size() && inputs[index]) {
      GRANARY_TRY(callee.Define(body.inputs[index].name, *inputs[index]));
    } else {
      callee.call_.omitted.push_back(body.inputs[index].name);
    }
  }
  GRANARY_TRY(callee.ImportNodes());
  Outputs outputs;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index].empty()) continue;
    outputs.emplace(index, GRANARY_TRY(callee.Find(body.outputs[index].name)));
  }
  return outputs;
}

Result<AnyValues> Scope::ImportBody(const ModelGraph& body, const AnyValues& arguments) {
  if (arguments.size() != body.inputs.size()) {
    return Fail("its body has {} inputs instead of {}", body.inputs.size(), arguments.size());
  }
  Scope inner(state_, body, opsets_, depth_ + 1);
  inner.outer_ = this;
  inner.call_ = call_;
  for (size_t index = 0; index < arguments.size(); ++index) {
    GRANARY_TRY(inner.Define(body.inputs[index].name, arguments[index]));
  }
  GRANARY_TRY(inner.ImportNodes());
  AnyValues results;
  for (const DeclaredTensor& output : body.outputs) {
    results.push_back(GRANARY_TRY(inner.FindOutput(output)));
  }
  return results;
}

Status Scope::ImportNodes() {
  const std::string origin = state_.builder.origin;
  for (const ModelNode* node : NodesInOrder()) {
    const Status status = ImportNode(*node);
    state_.builder.origin = origin;
    // Naming each level of a runaway recursion would bury the cause.
    constexpr int kMaxNamedDepth = 4;
    GRANARY_TRY(status || depth_ > kMaxNamedDepth ? status : WithContext(Describe(*node), status));
  }
  return {};
}

}  // namespace granary::onnx_import
