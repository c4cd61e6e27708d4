// A fault is an index out of range, or an integer division by zero, found at run time. A node that
// a result or an effect needs keeps the faults of all its elements through every pass, and gains
// none. Only a dead node, or one that an empty tensor is made of, may lose them.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

inline bool MayFault(const Node& node) {
  switch (node.op) {
    case Op::kDiv:
    case Op::kRem:
    case Op::kMod:
      return IsInteger(node.info.dtype);
    default:
      return IsGather(node.op) || IsScatter(node.op);
  }
}

}  // namespace granary
