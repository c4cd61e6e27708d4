// The nodes of a function and of all the bodies in it are built in one list. A block is the part of
// that list that becomes one function.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/known_values.h"
#include "ir/graph/graph.h"

namespace granary::onnx_import {

struct BodyNodes {
  std::set<NodeId> nodes;
  std::vector<NodeId> results;

  // What it has established, which holds for the rest of it and for the bodies in it.
  std::set<Expr> required;
  std::map<Expr, Expr> aliases;
  std::map<std::pair<NodeId, bool>, std::vector<Expr>> lists;  // By value and signedness.
  std::vector<std::string> variables;
};

// The values from outside that `block` must be given. Known ones it gets copies of instead, so that
// its weights are packed like any others.
std::set<NodeId> Captures(const Function& all, const KnownValues& known, const BodyNodes& block);

// Without dead nodes. Its parameters are the block's own, and then `captures`.
Function Extract(const Function& all, const KnownValues& known, const BodyNodes& block,
                 const std::set<NodeId>& captures);

}  // namespace granary::onnx_import
