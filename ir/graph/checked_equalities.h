// The importer equates two symbolic extents by checking that they are equal, or binding one to the
// other, and then slicing. Such a slice keeps every element, so it needs no kernel of its own.
#pragma once

#include <cstdint>
#include <map>

#include "ir/graph/graph.h"

namespace granary {

class CheckedEqualities {
 public:
  // Records what an effect establishes. Any other node is ignored.
  void Note(const Node& node);

  // Returns whether `node` is a slice or a reshape that only gives its input equal extents.
  bool OnlyRenames(const Function& function, const Node& node) const;

 private:
  Expr Representative(Expr extent) const;
  void Equate(const Expr& a, const Expr& b);

  // The sets of equal extents, as a union-find forest. The sizes count descendants.
  std::map<Expr, Expr> parents_;
  std::map<Expr, int64_t> sizes_;
};

}  // namespace granary
