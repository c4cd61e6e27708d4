// What is known at compile time about a value in the graph.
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
  DType dtype = DType::kF32;       // Of a tensor.
  Shape shape;                     // Of a tensor; the extents that a shape value holds.
  std::vector<StructInfo> fields;  // Of a tuple; a function's parameters, then its result.

  static StructInfo Tensor(DType dtype, Shape shape) {
    return {.dtype = dtype, .shape = std::move(shape)};
  }

  int64_t rank() const { return std::ssize(shape); }
  bool operator==(const StructInfo&) const = default;
};

// The symbolic variables in `info`, once each, in order of first appearance.
std::vector<std::string> SymbolicVariables(const StructInfo& info);

}  // namespace granary
