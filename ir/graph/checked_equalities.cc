#include "ir/graph/checked_equalities.h"

#include <algorithm>
#include <utility>

#include "ir/graph/extents.h"

namespace granary {

void CheckedEqualities::Note(const Node& node) {
  const Attributes& attributes = node.attributes;
  if (node.op == Op::kBind && node.inputs.empty())
    Equate(attributes.shape[0], attributes.values[0]);
  if (node.op != Op::kRequire) return;
  for (const Expr& condition : attributes.values) {
    if (condition.kind() == ExprKind::kEqual) Equate(condition.operand(0), condition.operand(1));
  }
}

bool CheckedEqualities::OnlyRenames(const Function& function, const Node& node) const {
  if (node.op != Op::kSlice && node.op != Op::kReshape) return false;
  const auto are_equal = [&](const Expr& a, const Expr& b) {
    return Representative(a) == Representative(b);
  };
  const Attributes& view = node.attributes;
  return view.starts == Shape(view.starts.size()) && HasOneElement(ToShape(view.steps)) &&
         std::ranges::equal(function[node.inputs[0]].info.shape, node.info.shape, are_equal);
}

Expr CheckedEqualities::Representative(Expr extent) const {
  for (auto parent = parents_.find(extent); parent != parents_.end();
       parent = parents_.find(extent))
    extent = parent->second;
  return extent;
}

void CheckedEqualities::Equate(const Expr& a, const Expr& b) {
  Expr child = Representative(a);
  Expr parent = Representative(b);
  if (child == parent) return;
  if (sizes_[child] > sizes_[parent]) std::swap(child, parent);
  sizes_[parent] += sizes_[child] + 1;
  parents_.emplace(std::move(child), std::move(parent));
}

}  // namespace granary
