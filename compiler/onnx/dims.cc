#include "compiler/onnx/dims.h"

#include <set>
#include <string>
#include <variant>
#include <vector>

namespace granary::onnx_import {

Status CheckDims(const Model& model, const FixedDims& dims) {
  std::set<std::string> names;
  std::vector<std::string> flags;
  const DeclaredTensor* first_unfixed = nullptr;
  for (const DeclaredTensor& input : model.inputs) {
    if (!input.shape) continue;
    for (const DeclaredTensor::Dimension& dimension : *input.shape) {
      const auto* name = std::get_if<std::string>(&dimension);
      if (name == nullptr || !names.insert(*name).second || dims.contains(*name)) continue;
      flags.push_back(Format("--dim {}=N", *name));
      if (first_unfixed == nullptr) first_unfixed = &input;
    }
  }
  for (const auto& [name, extent] : dims) {
    if (!names.contains(name)) {
      return Fail("--dim {}: the model has no such dimension; it has {}", name,
                  names.empty() ? "only fixed ones" : Join(names, ", "));
    }
    if (extent < 0) return Fail("--dim {}={}: an extent cannot be negative", name, extent);
  }
  if (first_unfixed == nullptr) return {};
  return Fail("input '{}' has a dimension that is not fixed; pass {}", first_unfixed->name,
              Join(flags, " "));
}

std::optional<Ints> ResolveExtents(const DeclaredTensor& tensor, const FixedDims& dims) {
  if (!tensor.shape) return std::nullopt;
  Ints extents;
  for (const DeclaredTensor::Dimension& dimension : *tensor.shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (name != nullptr && !dims.contains(*name)) return std::nullopt;
    extents.push_back(name != nullptr ? dims.at(*name) : std::get<int64_t>(dimension));
  }
  return extents;
}

}  // namespace granary::onnx_import
