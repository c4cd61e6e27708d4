#include "compiler/onnx/dims.h"

#include <algorithm>
#include <set>
#include <string>
#include <variant>
#include <vector>

namespace granary::onnx_import {
namespace {

Status CheckNames(const ModelGraph& graph, const FixedDims& dims) {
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

Status Fit(const DeclaredTensor& input, const TensorData& data, FixedDims& dims) {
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

}  // namespace

Result<FixedDims> ResolveDims(const ModelGraph& graph, FixedDims dims, const BoundInputs& bound) {
  GRANARY_TRY(CheckNames(graph, dims));
  for (const auto& [name, data] : bound) {
    const auto input = std::ranges::find(graph.inputs, name, &DeclaredTensor::name);
    if (input == graph.inputs.end()) {
      return Fail("--bind {}: the model has no such input; it has {}", name,
                  graph.inputs.empty() ? "none" : Join(graph.inputs, ", ", &DeclaredTensor::name));
    }
    GRANARY_TRY(WithContext("--bind " + name, Fit(*input, data, dims)));
  }
  return dims;
}

}  // namespace granary::onnx_import
