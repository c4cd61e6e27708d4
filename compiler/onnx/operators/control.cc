// Branches and loops.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "compiler/frontend/any_loop.h"
#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/branch.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// Returns `result` with its declared extents, checked at run time, wherever its own depend on the
// body's data. Exporters declare a value that grows with its first shape. So if the result is the
// next value of `carried`, a declaration counts only if it says that the extent stays as it is.
Result<Value> WithDeclaredExtents(const Value& result, const DeclaredTensor& declared,
                                  const Value* carried, const std::vector<std::string>& varying) {
  Shape shape = result.shape;
  if (!declared.shape || declared.shape->size() != shape.size()) return result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto* fixed = std::get_if<int64_t>(&(*declared.shape)[axis]);
    if (fixed == nullptr || !result.builder->IsLocal(shape[axis])) continue;
    const auto is_mentioned = [&](const std::string& name) { return Mentions(shape[axis], name); };
    if (carried == nullptr || (carried->rank() == result.rank() && carried->shape[axis] == *fixed &&
                               std::ranges::none_of(varying, is_mentioned))) {
      shape[axis] = *fixed;
    }
  }
  return EnsureShape(result, shape);
}

// If the body is a Loop's, its results from the second on are the next values of `carried`.
Result<AnyValues> ImportIteration(NodeReader& node, const ModelGraph& body,
                                  const AnyValues& arguments, const AnyValues& carried = {}) {
  std::vector<std::string> varying;
  for (const AnyValue& value : carried) {
    const auto* tensor = std::get_if<Value>(&value.content);
    for (const Expr& extent : tensor != nullptr ? tensor->shape : Shape{}) {
      if (node.builder.IsLocal(extent)) CollectVariables(extent, varying);
    }
  }
  AnyValues results = GRANARY_TRY(node.import_graph(body, arguments));
  for (size_t index = 0; index < results.size(); ++index) {
    auto* result = std::get_if<Value>(&results[index].content);
    const bool is_carried = index > 0 && index <= carried.size();
    const auto* before = is_carried ? std::get_if<Value>(&carried[index - 1].content) : nullptr;
    if (result == nullptr || (is_carried && before == nullptr)) continue;
    *result = GRANARY_TRY(WithDeclaredExtents(*result, body.outputs[index], before, varying));
  }
  return results;
}

Result<std::optional<Value>> OptionalTensor(NodeReader& node, size_t index) {
  const std::optional<AnyValue> input = node.AnyInput(index);
  if (!input) return std::nullopt;
  return AsTensor(*input);
}

Result<AnyValues> ImportLoop(NodeReader& node) {
  const Subgraph body = GRANARY_TRY(node.RequiredAttribute<Subgraph>("body"));
  std::optional<Value> limit = GRANARY_TRY(OptionalTensor(node, 0));
  if (limit && limit->dtype != DType::kI64) return Fail("its trip count must be an i64");
  if (limit) limit = GRANARY_TRY(WithContext("its trip count", Reshape(*limit, {})));
  const std::optional<Value> condition = GRANARY_TRY(OptionalTensor(node, 1));
  // Inside the body the condition is true, or the body would not run.
  const Value yes = GRANARY_TRY(Number(node.builder, DType::kBool, 1));
  const auto iterate = [&](const Value& iteration, const AnyValues& carried) -> Result<AnyValues> {
    Values scalars = {iteration, yes};
    // Some exporters declare these two as vectors of one element.
    for (size_t index = 0; index < std::min(scalars.size(), body->inputs.size()); ++index) {
      const auto& declared = body->inputs[index].shape;
      if (declared)
        scalars[index] = GRANARY_TRY(Reshape(scalars[index], Shape(declared->size(), 1)));
    }
    AnyValues arguments = AsAny(scalars);
    arguments.append_range(carried);
    AnyValues results = GRANARY_TRY(ImportIteration(node, *body, arguments, carried));
    if (condition || results.empty()) return results;
    // Without a condition input, the standard ignores the body's condition but runtimes obey it.
    // They agree only if it stays true.
    GRANARY_TRY(
        RequireCondition(GRANARY_TRY(AsTensor(results[0])), true,
                         "a body that stops a loop without a condition has no agreed meaning"));
    results[0] = {yes};
    return results;
  };
  AnyValues initial = GRANARY_TRY(node.AnyInputs(2));
  // A body that never runs need not fit its shapes, unless it has to give those of stacked values.
  const bool never_runs = limit && node.builder.Elements(*limit) == std::vector<Expr>{0};
  if (never_runs && body->outputs.size() == 1 + initial.size()) return initial;
  return AnyWhile(condition.value_or(yes), initial, iterate, limit);
}

// The axis along which each sequence is scanned, and whether it is scanned backwards.
struct ScanOrder {
  Ints axes;
  Ints directions;
};

Result<Ints> ReadEach(NodeReader& node, std::string_view name, size_t count) {
  Ints list = node.Attribute<Ints>(name).value_or(Ints(count, 0));
  if (list.size() != count) return Fail("{} must hold {} numbers", name, count);
  return list;
}

using ScanBody = std::function<Result<Values>(const Values& arguments)>;

// Builds a scan that passes `body` the states and one slice of each sequence at every step.
Result<Values> ScanSequences(const Values& states, Values sequences, ScanOrder scan_order,
                             const ScanBody& body) {
  GraphBuilder& builder = *sequences[0].builder;
  for (size_t index = 0; index < sequences.size(); ++index) {
    Value& sequence = sequences[index];
    const int64_t axis = scan_order.axes[index] =
        GRANARY_TRY(ResolveAxis(scan_order.axes[index], sequence.rank()));
    GRANARY_TRY(WithContext(
        "its sequences differ in length",
        builder.Require(Equal(sequence.shape[axis], sequences[0].shape[scan_order.axes[0]]))));
    if (scan_order.directions[index] != 0) sequence = GRANARY_TRY(Reverse(sequence, axis));
  }
  const auto step = [&](const Value& iteration, const Values& carried) -> Result<Values> {
    Values arguments = carried;
    for (size_t index = 0; index < sequences.size(); ++index) {
      arguments.push_back(
          GRANARY_TRY(AtIteration(sequences[index], iteration, scan_order.axes[index])));
    }
    return body(arguments);
  };
  return Scan(builder, sequences[0].shape[scan_order.axes[0]], states, step);
}

// In opset 8 every tensor starts with a batch axis, and each batch element is scanned separately.
Result<Values> ScanBatches(NodeReader& node, const Values& inputs, int64_t state_count,
                           const ScanBody& body) {
  const size_t count = inputs.size() - state_count;
  const ScanOrder scan_order = {Ints(count, 0), GRANARY_TRY(ReadEach(node, "directions", count))};
  const Ints zeros(inputs.size(), 0);
  return ScanSequences({}, inputs, {zeros, zeros}, [&](const Values& member) {
    const auto middle = member.begin() + state_count;
    return ScanSequences({member.begin(), middle}, {middle, member.end()}, scan_order, body);
  });
}

Result<Value> ImportScan(NodeReader& node) {
  const Subgraph graph = GRANARY_TRY(node.RequiredAttribute<Subgraph>("body"));
  const auto body = [&](const Values& arguments) {
    return AsTensors(ImportIteration(node, *graph, AsAny(arguments)));
  };
  const Values inputs = GRANARY_TRY(node.AllInputs(node.opset < 9 ? 1 : 0));
  const int64_t count = GRANARY_TRY(node.RequiredAttribute<int64_t>("num_scan_inputs"));
  if (count < 1 || count > std::ssize(inputs)) {
    return Fail("num_scan_inputs must be from 1 to {}", inputs.size());
  }
  const int64_t state_count = std::ssize(inputs) - count;
  if (node.opset < 9) return node.SetOutputs(ScanBatches(node, inputs, state_count, body));

  const ScanOrder scan_order = {GRANARY_TRY(ReadEach(node, "scan_input_axes", count)),
                                GRANARY_TRY(ReadEach(node, "scan_input_directions", count))};
  const auto middle = inputs.begin() + state_count;
  Values results = GRANARY_TRY(
      ScanSequences({inputs.begin(), middle}, {middle, inputs.end()}, scan_order, body));
  const std::span stacked = std::span(results).subspan(state_count);
  const Ints axes = GRANARY_TRY(ReadEach(node, "scan_output_axes", stacked.size()));
  const Ints directions = GRANARY_TRY(ReadEach(node, "scan_output_directions", stacked.size()));
  for (size_t index = 0; index < stacked.size(); ++index) {
    Value& result = stacked[index];
    if (directions[index] != 0) result = GRANARY_TRY(Reverse(result, 0));
    const int64_t axis = GRANARY_TRY(ResolveAxis(axes[index], result.rank()));
    Ints order = AxisRange(1, result.rank());
    order.insert(order.begin() + axis, 0);
    result = GRANARY_TRY(Transpose(result, order));
  }
  return node.SetOutputs(results);
}

constexpr auto kOperators = std::to_array<Operator>({
    {.name = "If",
     .since = 6,
     .required_inputs = 1,
     .limits = "if the branches differ in rank, [only one can run](#shapes-that-depend-on-the-run)",
     .import_any = ImportIf},
    {.name = "Loop",
     .since = 6,
     .limits =
         "carried values keep their ranks; without a condition input, the body may not stop it",
     .import_any = ImportLoop},
    {"Scan", 8, 0, ImportScan, "no sequence_lens", ShortFloats::kKept},
});

}  // namespace

OperatorFamily ControlOperators() { return {"Control flow", kOperators}; }

}  // namespace granary::onnx_import
