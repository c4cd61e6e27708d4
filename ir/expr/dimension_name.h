// A model may give one name to axes whose extents differ. The first of those gets a variable of
// that name, and each other gets the name, a dot and a qualifier, as in `length.input2.axis1`.
#pragma once

#include <string>
#include <string_view>

#include "ir/expr/expr.h"

namespace granary {

// Returns a variable's name without its qualifier.
inline std::string DimensionName(std::string_view variable) {
  return std::string(variable.substr(0, variable.find('.')));
}

// Returns `extent` as a compiled model describes it to its caller, which is without qualifiers.
inline Expr InDimensionNames(const Expr& extent) {
  return Rewrite(extent, [](const Expr& part) {
    return part.kind() == ExprKind::kVariable ? Expr::Variable(DimensionName(part.name())) : part;
  });
}

}  // namespace granary
