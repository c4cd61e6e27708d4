// GraphBuilder keeps the nodes of a function, and of all the bodies nested in it, in one list.
// BodyNodes records which of them belong to one body, and Extract turns those into a function of
// their own by closure conversion.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/facts.h"
#include "compiler/frontend/known_values.h"
#include "ir/graph/graph.h"

namespace granary::frontend {

struct BodyNodes {
  std::set<NodeId> nodes;
  std::vector<NodeId> results;

  // What the body has established so far, which holds in the rest of it and in the bodies nested in
  // it.
  Facts facts;
  // The integers that were read from each value, keyed by its id and whether they may be negative.
  std::map<std::pair<NodeId, bool>, std::vector<Expr>> lists;
  // The symbolic variables that were created in this body, or in one nested in it.
  std::set<std::string> variables;
};

// Returns the values from enclosing scopes that `body` uses, and must receive as arguments. `all`
// is the builder's whole list. Known values are not captured but copied in, so that the body's
// weights are packed like any others.
std::set<NodeId> Captures(const Function& all, const KnownValues& known, const BodyNodes& body);

// Returns `body` as a function without dead nodes. Its parameters are the body's own, followed by
// `captures`.
Function Extract(const Function& all, const KnownValues& known, const BodyNodes& body,
                 const std::set<NodeId>& captures);

}  // namespace granary::frontend
