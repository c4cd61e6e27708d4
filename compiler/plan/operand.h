// Says where a tensor is while a model is being planned, and which kernels can reach it there.
#pragma once

#include <cstddef>
#include <optional>

#include "ir/expr/shape.h"
#include "ir/graph/graph.h"
#include "ir/plan/plan.h"

namespace granary {

// Describes a tensor that is not contiguous, whatever shape it is given: its elements form `rows`
// rows of `row_elements` each, which start `pitch` elements apart.
struct Spacing {
  Expr rows;
  Expr row_elements;
  Expr pitch;

  // Returns the first of the axes that make up one row, or nothing if the rows cut through an axis.
  std::optional<size_t> AxisIn(const Shape& shape) const;
};

struct Operand {
  // Until plan_weights.h has laid the weights out, a position among them is the id of a node.
  Plan::Location location;
  // The shape of a stored or derived weight whose layout is still open, and otherwise null.
  const Shape* packable = nullptr;
  std::optional<Spacing> spacing;
};

// Returns the size of a tensor in bytes, as a simplified expression.
Expr SymbolicBytes(const StructInfo& info);

// Returns whether the kernel, compiled for a CPU, can take its buffers in panels or with pitches.
bool AcceptsAnyLayout(const Function& kernel);

}  // namespace granary
