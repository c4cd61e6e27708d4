#include "compiler/frontend/unify_extents.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/facts.h"
#include "ir/expr/simplify.h"
#include "ir/graph/loop.h"
#include "support/error.h"

namespace granary::frontend {
namespace {

// Returns the two variables if `condition` holds exactly where they are equal.
std::optional<std::pair<Expr, Expr>> EquatedVariables(const Expr& condition) {
  if (condition.kind() != ExprKind::kEqual) return std::nullopt;
  const Expr difference = Simplify(condition.operand(0) - condition.operand(1));
  std::vector<std::string> names;
  CollectVariables(difference, names);
  if (names.size() != 2) return std::nullopt;
  const Expr a = Expr::Variable(names[0]);
  const Expr b = Expr::Variable(names[1]);
  if (difference == Simplify(a - b)) return std::pair(a, b);
  return difference == Simplify(b - a) ? std::optional(std::pair(b, a)) : std::nullopt;
}

bool HasEquations(const Function& function) {
  const auto is_equation = [](const Expr& each) { return EquatedVariables(each).has_value(); };
  return std::ranges::any_of(function.nodes, [&](const Node& node) {
    return (node.op == Op::kRequire && std::ranges::any_of(node.attributes.values, is_equation)) ||
           std::ranges::any_of(node.bodies, [](const auto& body) { return HasEquations(*body); });
  });
}

Shape Renamed(Shape shape, const Bindings& renames) {
  for (Expr& extent : shape) extent = Simplify(Substitute(extent, renames));
  return shape;
}

struct Unification {
  std::vector<Node> checks;
  Bindings renames;
};

// Finds the variables that `function` checks to be equal, among those that have values at its
// start. They are compared after the renames of the enclosing functions, which are `outer`.
Unification FindEqualVariables(const Function& function, const Bindings& outer) {
  const std::set<Expr> bound = BoundVariables(function);
  // A variable of a result stays if it can, since a body's results must keep their types.
  std::set<Expr> in_results;
  for (const NodeId id : function.results)
    in_results.insert_range(Renamed(function[id].info.shape, outer));

  Unification found;
  Facts facts;
  std::vector<Expr> replaced;
  for (const Node& node : function.nodes) {
    if (node.op != Op::kRequire) continue;
    for (const Expr& condition : node.attributes.values) {
      const auto pair = EquatedVariables(Substitute(condition, outer));
      if (!pair || bound.contains(pair->first) || bound.contains(pair->second)) continue;
      Expr from = facts.Representative(pair->first);
      Expr into = facts.Representative(pair->second);
      if (from == into) continue;
      if (in_results.contains(from) && !in_results.contains(into)) std::swap(from, into);
      facts.Assume(Equal(from, into));
      replaced.push_back(from);
      found.checks.push_back({.op = Op::kRequire,
                              .attributes = {.values = {Equal(pair->first, pair->second)}},
                              .origin = node.origin});
    }
  }
  for (const Expr& variable : replaced)
    found.renames.emplace(variable.name(), facts.Representative(variable));
  return found;
}

// Returns `function` with `outer` applied to all of it, and its own renames to all but its
// parameters and, if it is a body, its results.
Result<Function> Unified(const Function& function, const Bindings& outer, bool is_body) {
  Unification own = FindEqualVariables(function, outer);
  Bindings renames = own.renames;
  for (const auto& [name, variable] : outer) renames[name] = Substitute(variable, own.renames);

  Function unified;
  std::vector<NodeId> ids(function.nodes.size());
  for (const NodeId id : function.Parameters()) {
    Node parameter = function[id];
    parameter.attributes.shape = Renamed(parameter.info.shape, outer);
    ids[id] = GRANARY_TRY(unified.Add(std::move(parameter)));
  }
  for (Node& check : own.checks) GRANARY_TRY(unified.Add(std::move(check)));

  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    Node node = function[id];
    for (NodeId& input : node.inputs) input = ids[input];
    node.attributes.ForEachExpr([&](Expr& expr) { expr = Simplify(Substitute(expr, renames)); });
    if (node.op == Op::kParameter) {
      // A parameter is in memory, where a reshape costs nothing.
      if (node.attributes.shape == unified[ids[id]].info.shape) continue;
      node = {
          .op = Op::kReshape, .inputs = {ids[id]}, .attributes = {.shape = node.attributes.shape}};
    } else if (node.op == Op::kRequire) {
      std::erase_if(node.attributes.values, [](const Expr& each) { return each.AsInteger() == 1; });
      if (node.attributes.values.empty()) continue;
    }
    for (auto& body : node.bodies)
      body = std::make_shared<const Function>(GRANARY_TRY(Unified(*body, renames, true)));
    ids[id] = GRANARY_TRY(unified.Add(std::move(node)));
  }

  for (const NodeId result : function.results) {
    NodeId id = ids[result];
    const Shape shape = Renamed(function[result].info.shape, outer);
    if (is_body && unified[id].info.shape != shape) {
      const Attributes whole = {.shape = shape,
                                .starts = Shape(shape.size(), 0),
                                .steps = std::vector<int64_t>(shape.size(), 1)};
      id = GRANARY_TRY(unified.Add(
          {.op = Op::kSlice, .inputs = {id}, .attributes = whole, .origin = unified[id].origin}));
    }
    unified.results.push_back(id);
  }
  return unified;
}

}  // namespace

// Renaming may show that a node can never run, which makes it ill-typed. Its own check reports
// that.
Function UnifyExtents(Function function) {
  if (!HasEquations(function)) return function;
  Result<Function> unified = Unified(function, {}, /*is_body=*/false);
  return unified ? *std::move(unified) : std::move(function);
}

}  // namespace granary::frontend
