#include "compiler/plan/operand.h"

#include <algorithm>
#include <span>

#include "ir/expr/simplify.h"
#include "ir/graph/extents.h"

namespace granary {

std::optional<size_t> Spacing::AxisIn(const Shape& shape) const {
  // Either count implies the other, which a reshape may have written in other terms.
  for (size_t axis = 0; axis <= shape.size(); ++axis) {
    if (ElementCount(std::span(shape).first(axis)) == rows ||
        ElementCount(std::span(shape).subspan(axis)) == row_elements) {
      return axis;
    }
  }
  return std::nullopt;
}

Expr SymbolicBytes(const StructInfo& info) {
  if (StaticCount(info.shape)) return ByteSize(info);
  return Simplify(ElementCount(info.shape) * ByteSize(info.dtype));
}

// A sequential primitive's loops see flat buffers, and attention's expect the strides of its graph.
bool AcceptsAnyLayout(const Function& kernel) {
  return std::ranges::none_of(kernel.nodes, [](const Node& node) {
    return ClassOf(node.op) == OpClass::kSequential || node.op == Op::kAttention;
  });
}

}  // namespace granary
