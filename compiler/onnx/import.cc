#include "compiler/onnx/import.h"

#include <algorithm>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/frontend/unify_extents.h"
#include "compiler/onnx/domains.h"
#include "compiler/onnx/file/model.h"
#include "compiler/onnx/ports.h"
#include "compiler/onnx/settle.h"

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

Result<Attempt> ImportModel(const Model& model, const FixedDims& dims, const BoundInputs& bound,
                            const ExternSymbols& externs, const PortOptions& ports) {
  const FixedDims fixed = GRANARY_TRY(ResolveDims(model.graph, dims, bound));
  const std::vector<StatePair> state = GRANARY_TRY(PairState(model.graph, ports));
  Attempt attempt = Settle({model, fixed, bound, externs, state});
  if (!attempt.problems.empty()) return attempt;
  attempt.imported.function = frontend::UnifyExtents(std::move(attempt.imported.function));
  GRANARY_TRY(ApplyPortOptions(model.graph, ports, state, attempt.imported));
  return attempt;
}

Result<Attempt> ImportFile(const std::filesystem::path& path, const FixedDims& dims,
                           const BoundInputs& bound, const ExternSymbols& externs,
                           const DeclaredData& declared, const PortOptions& ports) {
  const Model model = GRANARY_TRY(ReadModel(path, declared));
  GRANARY_TRY(WithContext(path.string(), CheckStandardOpset(model.opsets)));
  Result<Attempt> attempt = ImportModel(model, dims, bound, externs, ports);
  Attempt outcome =
      attempt ? *std::move(attempt) : Attempt{.problems = {{attempt.error().message}}};
  GRANARY_TRY(model.files.CheckUnchanged());
  outcome.imported.files = model.files;
  ModelMetadata& metadata = outcome.imported.metadata = model.metadata;
  for (const auto& [name, extent] : outcome.imported.dims) {
    if (extent.kind() == ExprKind::kVariable)
      metadata.dimension_labels.emplace(DimensionName(extent.name()), name);
  }
  return outcome;
}

}  // namespace
}  // namespace onnx_import

Result<ImportedModel> ImportOnnx(const std::filesystem::path& path, const FixedDims& dims,
                                 const BoundInputs& bound, const ExternSymbols& externs,
                                 const DeclaredData& declared, const PortOptions& ports) {
  onnx_import::Attempt outcome =
      GRANARY_TRY(onnx_import::ImportFile(path, dims, bound, externs, declared, ports));
  const std::vector<ImportProblem>& problems = outcome.problems;
  if (problems.empty()) return std::move(outcome.imported);
  const std::string more =
      problems.size() > 1 ? Format("; `granary check` lists all {} problems", problems.size()) : "";
  return Fail("{}: {}{}", path.string(), problems.front().Message(), more);
}

Result<std::vector<ImportProblem>> CheckOnnx(const std::filesystem::path& path,
                                             const FixedDims& dims, const BoundInputs& bound,
                                             const ExternSymbols& externs,
                                             const DeclaredData& declared,
                                             const PortOptions& ports) {
  return GRANARY_TRY(onnx_import::ImportFile(path, dims, bound, externs, declared, ports)).problems;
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
