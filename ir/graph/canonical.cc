#include "ir/graph/canonical.h"

#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "ir/expr/simplify.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

// Returns `exprs` in a form that shows how they use `variable`, but holds no original name. The
// `earlier` variables appear by their numbers, and all others are anonymous.
std::vector<Expr> RoleOf(const std::string& variable, std::vector<Expr> exprs,
                         const std::vector<std::string>& earlier) {
  const auto anonymize = [&](const Expr& part) {
    if (part.kind() != ExprKind::kVariable) return part;
    if (part.name() == variable) return Expr::Variable("this");
    const auto found = std::ranges::find(earlier, part.name());
    return found == earlier.end() ? Expr::Variable("other")
                                  : NumberedVariable(found - earlier.begin());
  };
  for (Expr& expr : exprs) expr = Simplify(Rewrite(expr, anonymize));
  return exprs;
}

// Returns the variables in order of first use. The simplifier sorts those within one expression by
// name, which must not affect the result, so RoleOf breaks such ties.
std::vector<std::string> VariablesOf(const Function& function) {
  std::vector<Expr> exprs;
  for (const Node& node : function.nodes) {
    node.attributes.ForEachExpr([&](const Expr& expr) {
      if (expr.AsInteger()) return;
      Expr simplified = Simplify(expr);
      if (!std::ranges::contains(exprs, simplified)) exprs.push_back(std::move(simplified));
    });
  }
  std::vector<std::string> names;
  for (const Expr& expr : exprs) {
    std::vector<std::string> mentioned = names;
    CollectVariables(expr, mentioned);
    while (names.size() < mentioned.size()) {
      const std::span fresh = std::span(mentioned).subspan(names.size());
      const auto role = [&](const std::string& name) { return RoleOf(name, exprs, names); };
      std::iter_swap(fresh.begin(), std::ranges::min_element(fresh, {}, role));
      names.push_back(fresh.front());
    }
  }
  return names;
}

void Rename(StructInfo& info, const std::function<void(Expr&)>& rename) {
  for (Expr& extent : info.shape) rename(extent);
  for (StructInfo& field : info.fields) Rename(field, rename);
}

}  // namespace

Function InCanonicalOrder(const Function& function) {
  constexpr NodeId kUnplaced = std::numeric_limits<NodeId>::max();
  Function ordered;
  std::vector<NodeId> new_ids(function.nodes.size(), kUnplaced);

  const auto place = [&](NodeId root) {
    std::vector<std::pair<NodeId, size_t>> path{{root, 0}};  // Pairs a node with its next input.
    while (!path.empty()) {
      const auto [id, next] = path.back();
      const Node& node = function[id];
      if (new_ids[id] != kUnplaced) {
        path.pop_back();
      } else if (next < node.inputs.size()) {
        ++path.back().second;
        path.emplace_back(node.inputs[next], 0);
      } else {
        new_ids[id] = ordered.nodes.size();
        for (NodeId& input : ordered.nodes.emplace_back(node).inputs) input = new_ids[input];
      }
    }
    return new_ids[root];
  };
  for (const NodeId parameter : function.Parameters()) place(parameter);
  for (const NodeId effect : function.Effects()) place(effect);
  for (const NodeId result : function.results) ordered.results.push_back(place(result));
  return ordered;
}

std::string CanonicalEncoding(const Function& function) {
  Function canonical = InCanonicalOrder(function);
  const Bindings numbered = ToNumbered(VariablesOf(canonical));
  const auto rename = [&](Expr& expr) { expr = Simplify(Substitute(expr, numbered)); };
  for (Node& node : canonical.nodes) {
    GRANARY_CHECK(node.bodies.empty());
    node.origin.clear();
    node.attributes.ForEachExpr(rename);
    Rename(node.info, rename);
  }
  GRANARY_CHECK(VariablesOf(canonical).size() == numbered.size());
  return Print(canonical);
}

std::vector<std::string> CanonicalVariables(const Function& function) {
  return VariablesOf(InCanonicalOrder(function));
}

Expr NumberedVariable(size_t number) { return Expr::Variable(Format("s{}", number)); }

Bindings ToNumbered(const std::vector<std::string>& variables) {
  Bindings bindings;
  for (const std::string& name : variables)
    bindings.emplace(name, NumberedVariable(bindings.size()));
  return bindings;
}

StructuralHash StructuralHash::Of(std::string_view canonical_encoding) {
  const XXH128_hash_t hash = XXH3_128bits(canonical_encoding.data(), canonical_encoding.size());
  return {hash.high64, hash.low64};
}

std::string StructuralHash::Hex() const { return Format("{:016x}{:016x}", high, low); }

}  // namespace granary
