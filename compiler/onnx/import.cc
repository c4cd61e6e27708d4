#include "compiler/onnx/import.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/onnx/file/model.h"
#include "compiler/onnx/scope.h"

namespace granary {
namespace onnx_import {
namespace {

Status CheckDimNames(const ModelGraph& graph, const FixedDims& dims) {
  std::set<std::string> names;
  for (const DeclaredTensor& input : graph.inputs) {
    if (!input.shape) continue;
    for (const DeclaredTensor::Dimension& dimension : *input.shape) {
      if (const auto* name = std::get_if<std::string>(&dimension)) names.insert(*name);
    }
  }
  for (const auto& [name, extent] : dims) {
    if (!names.contains(name)) {
      return Fail("--dim {}: the model has no such dimension; it has {}", name,
                  names.empty() ? "only fixed ones" : Join(names, ", "));
    }
    if (extent < 0) return Fail("--dim {}={}: an extent cannot be negative", name, extent);
  }
  return {};
}

// Checks `data` against the input's declared type, and fixes the dimensions that it names.
Status CheckBoundInput(const DeclaredTensor& input, const TensorData& data, FixedDims& dims) {
  const DType dtype = GRANARY_TRY(input.dtype);
  if (data.dtype != dtype) return Fail("it holds {} instead of {}", Name(data.dtype), Name(dtype));
  if (!input.shape) return {};
  if (data.shape.size() != input.shape->size()) {
    return Fail("it has rank {} instead of {}", data.shape.size(), input.shape->size());
  }
  for (size_t axis = 0; axis < data.shape.size(); ++axis) {
    const DeclaredTensor::Dimension& dimension = (*input.shape)[axis];
    const auto* name = std::get_if<std::string>(&dimension);
    const int64_t wanted = name != nullptr ? dims.emplace(*name, data.shape[axis]).first->second
                                           : std::get<int64_t>(dimension);
    if (data.shape[axis] != wanted) {
      return Fail("its axis {} has extent {} instead of {}", axis, data.shape[axis], wanted);
    }
  }
  return {};
}

// Returns `dims`, plus the dimensions that the shapes of the bound inputs fix. Fails if either
// names something that the model does not have, or if they conflict with it or with each other.
Result<FixedDims> ResolveDims(const ModelGraph& graph, FixedDims dims, const BoundInputs& bound) {
  GRANARY_TRY(CheckDimNames(graph, dims));
  for (const auto& [name, data] : bound) {
    const auto input = std::ranges::find(graph.inputs, name, &DeclaredTensor::name);
    if (input == graph.inputs.end()) {
      return Fail("--bind {}: the model has no such input; it has {}", name,
                  graph.inputs.empty() ? "none" : Join(graph.inputs, ", ", &DeclaredTensor::name));
    }
    GRANARY_TRY(WithContext("--bind " + name, CheckBoundInput(*input, data, dims)));
  }
  return dims;
}

struct Outcome {
  ImportedModel imported;  // It is complete only if there are no problems.
  std::vector<Error> problems;
};

// Imports a model in one pass, and continues after each error in order to report them all.
class Importer {
 public:
  Importer(const Model& model, const ExternSymbols& externs)
      : graph_(model.graph), state_{model, externs} {}

  Outcome Run(const FixedDims& dims, const BoundInputs& bound) && {
    const Result<FixedDims> fixed = ResolveDims(graph_, dims, bound);
    if (!fixed) return {.problems = {fixed.error()}};
    state_.extents.insert(fixed->begin(), fixed->end());
    for (const DeclaredTensor& input : graph_.inputs) {
      Report(Format("input '{}'", input.name), ImportInput(input, bound));
      scope_.Poison(input.name);
    }
    for (const ModelNode* node : scope_.NodesInOrder()) {
      const Status status = scope_.ImportNode(*node);
      if (status) continue;
      Report(Describe(*node), status);
      DefinePlaceholders(*node);
    }
    std::vector<std::string> output_names;
    for (const DeclaredTensor& output : graph_.outputs) {
      Report(Format("output '{}'", output.name), ImportOutput(output));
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
  // Records an error, unless it is only a consequence of an earlier one.
  void Report(std::string_view place, const Status& status) {
    const bool is_cascade = std::exchange(state_.used_poisoned_value, false) && !problems_.empty();
    if (!status && !is_cascade) problems_.push_back(WithContext(place, status).error());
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

  // Gives the outputs of a refused node their declared types, so that later nodes can be checked in
  // full. This is done only for run-time values, because a later node might need a known value's
  // elements. The other outputs are poisoned.
  void DefinePlaceholders(const ModelNode& node) {
    const bool is_run_time = std::ranges::any_of(node.inputs, [&](const std::string& name) {
      const Result<Value> input = scope_.Find(name);
      return input && !state_.builder.IsKnown(*input);
    });
    state_.used_poisoned_value = false;
    for (const std::string& output : node.outputs) {
      const auto declared = graph_.intermediates.find(output);
      const bool can_stand_in = declared != graph_.intermediates.end() && is_run_time;
      const Result<Value> value = can_stand_in ? Parameter(declared->second) : Fail("unknown");
      if (!value || !scope_.Define(output, *value)) scope_.Poison(output);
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
  GRANARY_TRY(WithContext(path.string(), CheckStandardOpset(model.opsets)));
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

Result<std::vector<std::string>> ReadInputNames(const std::filesystem::path& model) {
  const onnx_import::Model read = GRANARY_TRY(onnx_import::ReadModel(model));
  std::vector<std::string> names;
  names.reserve(read.graph.inputs.size());
  for (const onnx_import::DeclaredTensor& input : read.graph.inputs) names.push_back(input.name);
  return names;
}

}  // namespace granary
