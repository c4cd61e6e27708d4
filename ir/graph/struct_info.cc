#include "ir/graph/struct_info.h"

#include <set>

namespace granary {
namespace {

void ForEachExtent(const StructInfo& info, const std::function<void(const Expr&)>& visit) {
  for (const Expr& extent : info.shape) visit(extent);
  for (const StructInfo& field : info.fields) ForEachExtent(field, visit);
}

}  // namespace

std::vector<std::string> SymbolicVariables(const StructInfo& info) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  ForEachExtent(info, [&](const Expr& extent) {
    Visit(extent, [&](const Expr& part) {
      if (part.kind() == ExprKind::kVariable && seen.insert(part.name()).second) {
        names.push_back(part.name());
      }
    });
  });
  return names;
}

}  // namespace granary
