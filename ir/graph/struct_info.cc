#include "ir/graph/struct_info.h"

namespace granary {
namespace {

void Collect(const StructInfo& info, std::vector<std::string>& names) {
  for (const Expr& extent : info.shape) CollectVariables(extent, names);
  for (const StructInfo& field : info.fields) Collect(field, names);
}

}  // namespace

std::vector<std::string> SymbolicVariables(const StructInfo& info) {
  std::vector<std::string> names;
  Collect(info, names);
  return names;
}

}  // namespace granary
