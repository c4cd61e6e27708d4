#include "ir/graph/loop.h"

#include <algorithm>
#include <ranges>

namespace granary {

std::vector<VaryingExtent> VaryingExtents(const Node& loop) {
  const Function& body = *loop.bodies.front();
  const std::vector<NodeId> parameters = body.Parameters();
  const std::set<Expr> variables(std::from_range, loop.attributes.values);
  std::vector<VaryingExtent> varying;
  for (int64_t i = 0; i < std::min(loop.attributes.index, std::ssize(parameters) - 1); ++i) {
    const Shape& shape = body[parameters[i + 1]].info.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (variables.contains(shape[axis])) varying.emplace_back(shape[axis], i, axis);
    }
  }
  return varying;
}

std::set<Expr> BoundVariables(const Function& function) {
  std::set<Expr> bound;
  for (const Node& node : function.nodes) {
    if (node.op == Op::kBind || node.op == Op::kWhile) bound.insert(node.attributes.shape.front());
    if (node.op == Op::kScan || node.op == Op::kWhile) bound.insert_range(node.attributes.values);
    for (const auto& body : node.bodies) bound.merge(BoundVariables(*body));
  }
  return bound;
}

}  // namespace granary
