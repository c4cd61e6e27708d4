#include "compiler/onnx/import.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "compiler/onnx/dims.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/scope.h"

namespace granary {
namespace onnx_import {
namespace {

struct Outcome {
  ImportedModel imported;  // Whole only if there are no problems.
  std::vector<Error> problems;
};

// Walks a model once, and goes on past each problem to find the next.
class Importer {
 public:
  Importer(const Model& model, const ExternSymbols& externs)
      : graph_(model.graph), state_{model, externs} {}

  Outcome Run(const FixedDims& dims, const BoundInputs& bound) && {
    const Result<FixedDims> fixed = ResolveDims(graph_, dims, bound);
    if (!fixed) return {.problems = {fixed.error()}};
    state_.extents.insert(fixed->begin(), fixed->end());
    for (const DeclaredTensor& input : graph_.inputs) {
      Note(Format("input '{}'", input.name), ImportInput(input, bound));
      scope_.Lose(input.name);
    }
    for (const ModelNode* node : scope_.NodesInOrder()) {
      const Status status = scope_.ImportNode(*node);
      if (status) continue;
      Note(Describe(*node), status);
      StandIn(*node);
    }
    std::vector<std::string> output_names;
    for (const DeclaredTensor& output : graph_.outputs) {
      Note(Format("output '{}'", output.name), ImportOutput(output));
      output_names.push_back(output.name);
    }
    if (output_names.empty()) problems_.push_back({"the model has no outputs"});
    for (const auto& [name, symbol] : state_.externs) {
      if (!state_.used_externs.contains(name))
        problems_.insert(problems_.begin(),
                         {Format("--extern {}: the model has no such operator", name)});
    }
    if (!problems_.empty()) return {.problems = std::move(problems_)};
    return {{std::move(state_.builder).Finish(std::move(results_)),
             std::move(output_names),
             {std::from_range, state_.extents}}};
  }

 private:
  void Note(std::string_view place, const Status& status) {
    const bool is_echo = std::exchange(state_.met_lost_value, false) && !problems_.empty();
    if (!status && !is_echo) problems_.push_back(WithContext(place, status).error());
  }

  Expr ExtentOf(const DeclaredTensor::Dimension& dimension) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (name == nullptr) return std::get<int64_t>(dimension);
    if (!state_.extents.contains(*name))
      state_.extents.emplace(*name, state_.builder.NewVariable(*name));
    return state_.extents.at(*name);
  }

  Result<Value> Parameter(const DeclaredTensor& declared) {
    Attributes type = {.dtype = GRANARY_TRY(declared.dtype)};
    if (!declared.shape) return Fail("its rank is not declared");
    for (const auto& dimension : *declared.shape) type.shape.push_back(ExtentOf(dimension));
    return state_.builder.Add({.op = Op::kParameter, .attributes = type, .origin = declared.name});
  }

  // Defines the outputs of a refused node as they are declared, so that the nodes after it can be
  // checked in full. That suits only run-time values, since nothing can need their elements.
  void StandIn(const ModelNode& node) {
    const bool is_run_time = std::ranges::any_of(node.inputs, [&](const std::string& name) {
      const Result<Value> input = scope_.Find(name);
      return input && !state_.builder.IsKnown(*input);
    });
    state_.met_lost_value = false;
    for (const std::string& output : node.outputs) {
      const auto declared = graph_.intermediates.find(output);
      const bool can_stand_in = declared != graph_.intermediates.end() && is_run_time;
      const Result<Value> value = can_stand_in ? Parameter(declared->second) : Fail("unknown");
      if (!value || !scope_.Define(output, *value)) scope_.Lose(output);
    }
  }

  Status ImportInput(const DeclaredTensor& input, const BoundInputs& bound) {
    const auto data = bound.find(input.name);
    const Result<Value> value =
        data == bound.end()
            ? Parameter(input)
            : state_.builder.Add({.op = Op::kWeight, .data = data->second, .origin = input.name});
    return scope_.Define(input.name, GRANARY_TRY(value));
  }

  // Declared shapes are not checked: exporters leave stale ones, and runtimes let them pass.
  Status ImportOutput(const DeclaredTensor& output) {
    const Value value = GRANARY_TRY(scope_.Find(output.name));
    if (output.dtype && *output.dtype != value.dtype) {
      return Fail("it is declared as {}, but computed as {}", Name(*output.dtype),
                  Name(value.dtype));
    }
    results_.push_back(value.id);
    return {};
  }

  const ModelGraph& graph_;
  ImportState state_;
  Scope scope_{state_};
  std::vector<NodeId> results_;
  std::vector<Error> problems_;
};

Result<Outcome> ImportFile(const std::filesystem::path& path, const FixedDims& dims,
                           const BoundInputs& bound, const ExternSymbols& externs,
                           const DeclaredData& declared) {
  const Model model = GRANARY_TRY(ReadModel(path, declared));
  GRANARY_TRY(WithContext(path.string(), CheckOpset(model.opset)));
  Outcome outcome = Importer(model, externs).Run(dims, bound);
  GRANARY_TRY(model.files.CheckUnchanged());
  outcome.imported.files = model.files;
  for (Error& problem : outcome.problems) problem.message.insert(0, path.string() + ": ");
  return outcome;
}

}  // namespace
}  // namespace onnx_import

Result<ImportedModel> ImportOnnx(const std::filesystem::path& path, const FixedDims& dims,
                                 const BoundInputs& bound, const ExternSymbols& externs,
                                 const DeclaredData& declared) {
  onnx_import::Outcome outcome =
      GRANARY_TRY(onnx_import::ImportFile(path, dims, bound, externs, declared));
  if (!outcome.problems.empty()) return std::unexpected(outcome.problems.front());
  return std::move(outcome.imported);
}

Result<std::vector<Error>> CheckOnnx(const std::filesystem::path& path, const FixedDims& dims,
                                     const BoundInputs& bound, const ExternSymbols& externs,
                                     const DeclaredData& declared) {
  return GRANARY_TRY(onnx_import::ImportFile(path, dims, bound, externs, declared)).problems;
}

void NoteModelFiles(const std::filesystem::path& path) {
  std::ignore = onnx_import::ReadModel(path);
}

}  // namespace granary
