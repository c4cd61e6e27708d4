// StructInfo is the type of a value in the graph: its structure, element type and symbolic shape.
// The name is that of the same idea in TVM's Relax.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/expr/shape.h"

namespace granary {

struct StructInfo {
  enum class Kind : uint8_t { kTensor, kShape, kTuple, kFunction };

  Kind kind = Kind::kTensor;
  DType dtype = DType::kF32;  // A tensor's element type.
  Shape shape;                // A tensor's shape, or the extents that a shape value holds.
  // A tuple's fields, or a function's parameters and then its result.
  std::vector<StructInfo> fields;

  static StructInfo Tensor(DType dtype, Shape shape) {
    return {.dtype = dtype, .shape = std::move(shape)};
  }

  int64_t rank() const { return std::ssize(shape); }
  bool operator==(const StructInfo&) const = default;
};

// Returns the symbolic variables in `info`, once each, in order of first appearance.
std::vector<std::string> SymbolicVariables(const StructInfo& info);

}  // namespace granary
