// Tensor expressions: what a kernel computes, element by element, with no word on how.
//
// A program is plain data. Its operations come after those that they read, and read them by name.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr/ranges.h"
#include "ir/expr/shape.h"
#include "ir/loops/loops.h"
#include "support/error.h"

namespace granary {

// A variable that runs over [0, extent).
struct Axis {
  std::string name;
  Expr extent;

  bool operator==(const Axis&) const = default;
};

struct Reduction {
  ExprKind combiner;  // kAdd, kMul, kMin or kMax.
  std::vector<Axis> axes;

  bool operator==(const Reduction&) const = default;
};

// A placeholder for one of the kernel's parameters; a compute, whose element at `axes` is `body`,
// combined over the axes of `reduction` if there is one; or a hybrid, whose `loops` fill it. Those
// see it, and each earlier operation, as a row-major buffer.
struct Operation {
  std::string name;
  DType dtype;
  std::vector<Axis> axes;
  std::optional<Reduction> reduction;
  std::optional<Expr> body;
  std::optional<Block> loops;

  bool IsPlaceholder() const { return !body && !loops; }
  bool operator==(const Operation&) const = default;
};

// A value, not a handle: operations do not own their outputs, and asking twice gives equal tensors.
struct Tensor {
  size_t operation;
  size_t output = 0;

  auto operator<=>(const Tensor&) const = default;
};

struct TensorProgram {
  std::vector<Operation> operations;
  std::vector<Tensor> results;         // Distinct, and no placeholders.
  std::vector<std::string> variables;  // The symbolic extents, in the order that a call gives them.

  const Operation& operator[](Tensor tensor) const { return operations[tensor.operation]; }
  Expr Read(Tensor tensor, std::vector<Expr> indices) const;
  size_t ParameterCount() const;
  bool operator==(const TensorProgram&) const = default;
};

Shape Extents(const std::vector<Axis>& axes);
std::vector<Expr> Variables(const std::vector<Axis>& axes);

// Its own axes, then those that it reduces over.
std::vector<Axis> AllAxes(const Operation& operation);
Ranges RangesOf(const Operation& operation);
Buffer RowMajorBuffer(const Operation& operation);

// What a reduction over nothing gives.
Expr Identity(ExprKind combiner, DType dtype);

// The type in which one running total can take any number of terms. A sum in f32 drifts, and stops
// growing altogether after a few million.
constexpr DType RunningType(ExprKind combiner, DType dtype) {
  return combiner == ExprKind::kAdd && dtype == DType::kF32 ? DType::kF64 : dtype;
}

// Checks names, types and ranks.
Status Verify(const TensorProgram& program);

}  // namespace granary
