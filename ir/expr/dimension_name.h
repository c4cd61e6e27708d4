// A model may give one name to axes whose extents differ. The first of those gets a variable of
// that name, and each other gets the name, a dot and a qualifier, as in `length.input2.axis1`.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ir/expr/expr.h"

namespace granary {

// Returns a variable's name without its qualifier.
inline std::string DimensionName(std::string_view variable) {
  return std::string(variable.substr(0, variable.find('.')));
}

// Maps variables to the names that the model gave their dimensions, which may be any text.
using DimensionLabels = std::map<std::string, std::string>;

// Returns `extent` as a compiled model describes it to its caller: without qualifiers, and with the
// labels in place of their variables. With labels, the result is only for printing.
inline Expr InDimensionNames(const Expr& extent, const DimensionLabels& labels = {}) {
  return Rewrite(extent, [&](const Expr& part) {
    if (part.kind() != ExprKind::kVariable) return part;
    const std::string name = DimensionName(part.name());
    return Expr::Variable(labels.contains(name) ? labels.at(name) : name);
  });
}

}  // namespace granary
