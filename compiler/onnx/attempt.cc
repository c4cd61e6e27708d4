#include "compiler/onnx/attempt.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "compiler/frontend/encoded.h"
#include "compiler/onnx/scope.h"

namespace granary::onnx_import {
namespace {

// Returns the positions of `count` ports, with those of the state last.
std::vector<size_t> WithStateLast(size_t count, std::span<const StatePair> state,
                                  size_t StatePair::* side) {
  std::vector<bool> is_state(count);
  for (const StatePair& pair : state) is_state[pair.*side] = true;
  std::vector<size_t> order;
  for (size_t index = 0; index < count; ++index) {
    if (!is_state[index]) order.push_back(index);
  }
  for (const StatePair& pair : state) order.push_back(pair.*side);
  return order;
}

class Importer {
 public:
  Importer(const ImportRequest& request, const MergedNamesakes& namesakes,
           std::map<std::string, size_t> answers)
      : graph_(request.model.graph),
        bound_(request.bound),
        pairs_(request.state),
        namesakes_(namesakes),
        state_{.model = request.model,
               .externs = request.externs,
               .guesses = {std::move(answers)},
               .extents = {std::from_range, request.dims}},
        dims_(std::from_range, request.dims) {}

  Attempt Run() && {
    size_t left = graph_.inputs.size();
    for (const size_t index : WithStateLast(left, pairs_, &StatePair::input)) {
      const DeclaredTensor& input = graph_.inputs[index];
      Report(Format("input '{}'", input.name), ImportInput(input, index, left-- <= pairs_.size()));
      scope_.Poison(input.name);
    }
    for (const ModelNode* node : scope_.NodesInOrder()) {
      const Status status = scope_.ImportNode(*node);
      if (status) continue;
      Report(Describe(*node), status, QualifiedOperator(*node));
      DefinePlaceholders(*node);
    }
    std::vector<std::string> output_names;
    for (const size_t index : WithStateLast(graph_.outputs.size(), pairs_, &StatePair::output)) {
      const DeclaredTensor& output = graph_.outputs[index];
      Report(Format("output '{}'", output.name), ImportOutput(output));
      output_names.push_back(output.name);
    }
    if (output_names.empty()) problems_.push_back({"the model has no outputs"});
    for (const auto& [name, symbol] : state_.externs) {
      if (!state_.used_externs.contains(name))
        problems_.insert(problems_.begin(),
                         {Format("--extern {}: the model has no such operator", name)});
    }
    if (!problems_.empty()) results_.clear();
    return {{std::move(state_.builder).Finish(std::move(results_)), std::move(output_names),
             std::move(dims_)},
            std::move(problems_),
            std::move(state_.guesses),
            state_.imported_nodes,
            nodes_before_problem_,
            asked_before_problem_};
  }

 private:
  // Records an error, unless it is only a consequence of an earlier one.
  void Report(const std::string& place, const Status& status, const std::string& op = "") {
    const bool is_cascade = std::exchange(state_.used_poisoned_value, false) && !problems_.empty();
    if (problems_.empty()) {
      nodes_before_problem_ = state_.imported_nodes;
      asked_before_problem_ = state_.guesses.asked.size();
    }
    if (!status && !is_cascade) problems_.push_back({status.error().message, place, op});
  }

  // An axis of input `input` gets a variable of its own, unless it is merged with a namesake. A
  // placeholder, for which there is no `input`, takes that of the first axis with the name.
  Expr ExtentOf(const DeclaredTensor::Dimension& dimension, std::optional<size_t> input,
                size_t axis) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (name == nullptr) return std::get<int64_t>(dimension);
    const auto [first, is_first] = state_.extents.try_emplace(*name);
    if (is_first) first->second = state_.builder.NewVariable(*name);
    Expr extent = first->second;
    if (!input || extent.AsInteger()) return extent;
    if (!is_first) {
      extent = Expr::Variable(
          namesakes_.Representative(Format("{}.input{}.axis{}", extent.name(), *input, axis)));
    }
    dims_.emplace(*name, extent);
    return extent;
  }

  Result<Value> Parameter(const DeclaredTensor& declared, std::optional<size_t> input) {
    Attributes type = {.dtype = GRANARY_TRY(declared.dtype)};
    if (!declared.shape) return Fail("its rank is not declared");
    for (const auto& dimension : *declared.shape)
      type.shape.push_back(ExtentOf(dimension, input, type.shape.size()));
    return state_.builder.Add({.op = Op::kParameter, .attributes = type, .origin = declared.name});
  }

  // Gives the outputs of a refused node their declared types, so that later nodes can be checked in
  // full. This is done only for run-time values, because a later node might need a known value's
  // elements. The other outputs are poisoned.
  void DefinePlaceholders(const ModelNode& node) {
    const bool is_run_time = std::ranges::any_of(node.inputs, [&](const std::string& name) {
      const Result<Value> input = scope_.Find(name).and_then(AsTensor);
      return input && !state_.builder.IsKnown(*input);
    });
    state_.used_poisoned_value = false;
    for (const std::string& output : node.outputs) {
      const auto declared = graph_.intermediates.find(output);
      const bool can_stand_in = declared != graph_.intermediates.end() && is_run_time;
      const Result<Value> value =
          can_stand_in ? Parameter(declared->second, std::nullopt) : Fail("unknown");
      if (!value || !scope_.Define(output, {*value})) scope_.Poison(output);
    }
  }

  Status ImportInput(const DeclaredTensor& input, size_t index, bool is_state) {
    const auto data = bound_.find(input.name);
    if (is_state && data != bound_.end()) return Fail("it cannot be both bound and state");
    const Value value =
        GRANARY_TRY(data == bound_.end() ? Parameter(input, index)
                                         : Weight(state_.builder, data->second, input.name));
    if (is_state) state_.builder.state.insert(value.id);
    return scope_.Define(input.name, {value});
  }

  Status ImportOutput(const DeclaredTensor& output) {
    const Value value = GRANARY_TRY(AsTensor(GRANARY_TRY(scope_.FindOutput(output))));
    if (output.dtype && *output.dtype != value.dtype) {
      return Fail("it is declared as {}, but computed as {}", Name(*output.dtype),
                  Name(value.dtype));
    }
    results_.push_back(value.id);
    return {};
  }

  const ModelGraph& graph_;
  const BoundInputs& bound_;
  std::span<const StatePair> pairs_;
  const MergedNamesakes& namesakes_;
  ImportState state_;
  std::multimap<std::string, Expr> dims_;
  Scope scope_{state_};
  std::vector<NodeId> results_;
  std::vector<ImportProblem> problems_;
  int64_t nodes_before_problem_ = 0;
  size_t asked_before_problem_ = 0;
};

}  // namespace

Attempt AttemptImport(const ImportRequest& request, const MergedNamesakes& namesakes,
                      std::map<std::string, size_t> answers) {
  return Importer(request, namesakes, std::move(answers)).Run();
}

}  // namespace granary::onnx_import
