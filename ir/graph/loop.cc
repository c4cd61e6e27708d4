#include "ir/graph/loop.h"

#include <algorithm>

namespace granary {

std::vector<VaryingExtent> VaryingExtents(const Node& loop) {
  const Function& body = *loop.bodies.front();
  const std::vector<NodeId> parameters = body.Parameters();
  std::vector<VaryingExtent> varying;
  for (int64_t i = 0; i < std::min(loop.attributes.index, std::ssize(parameters) - 1); ++i) {
    const Shape& shape = body[parameters[i + 1]].info.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (std::ranges::contains(loop.attributes.values, shape[axis]))
        varying.emplace_back(shape[axis], i, axis);
    }
  }
  return varying;
}

}  // namespace granary
