#include "compiler/frontend/namesakes.h"

#include <algorithm>
#include <set>

#include "compiler/frontend/symbolic.h"
#include "ir/expr/dimension_name.h"

namespace granary::frontend {
namespace {

bool HoldsIfEqual(const Expr& condition, const VariablePairs& pairs) {
  Bindings renamed;
  for (const auto& [kept, other] : pairs) renamed[other] = Expr::Variable(kept);
  return CanProve(Substitute(condition, renamed));
}

// Adds the names in the types of the values that users' functions take or give. Such a function may
// rely on whatever the model declares.
void CollectExternNames(const Function& function, std::set<std::string>& names) {
  for (const Node& node : function.nodes) {
    for (const auto& body : node.bodies) CollectExternNames(*body, names);
    if (node.op != Op::kExtern) continue;
    std::vector<std::string> variables = SymbolicVariables(node.info);
    for (const NodeId input : node.inputs)
      variables.append_range(SymbolicVariables(function[input].info));
    for (const std::string& variable : variables) names.insert(DimensionName(variable));
  }
}

// Pairs each variable of the parameters of `main` with the first of its namesakes.
VariablePairs ParameterNamesakes(const Function& main) {
  VariablePairs pairs;
  for (const NodeId id : main.Parameters()) {
    for (const std::string& variable : SymbolicVariables(main[id].info))
      pairs.emplace_back(DimensionName(variable), variable);
  }
  return pairs;
}

}  // namespace

VariablePairs Namesakes(const Expr& condition) {
  if (condition.kind() != ExprKind::kEqual) return {};
  std::vector<std::string> variables;
  CollectVariables(condition, variables);
  std::map<std::string, std::vector<std::string>> by_name;
  for (const std::string& variable : variables)
    by_name[DimensionName(variable)].push_back(variable);
  // With more than two, as in a + b == c + d, nothing says which of them are meant to agree.
  VariablePairs pairs;
  for (const auto& [name, group] : by_name) {
    if (group.size() == 2) pairs.emplace_back(group[0], group[1]);
  }
  if (pairs.empty() || !HoldsIfEqual(condition, pairs)) return {};
  for (size_t index = pairs.size(); index-- > 0;) {
    VariablePairs fewer = pairs;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(index));
    if (HoldsIfEqual(condition, fewer)) pairs = std::move(fewer);
  }
  return pairs;
}

std::string MergedNamesakes::Representative(std::string variable) const {
  while (parents_.contains(variable)) variable = parents_.at(variable);
  return variable;
}

bool MergedNamesakes::MergeCombined(const Function& main) {
  std::set<std::string> relied_on;
  CollectExternNames(main, relied_on);
  VariablePairs pairs = ParameterNamesakes(main);
  std::erase_if(pairs, [&](const auto& pair) { return !relied_on.contains(pair.first); });
  for (const Node& node : main.nodes) {
    if (node.op != Op::kRequire) continue;
    for (const Expr& condition : node.attributes.values) pairs.append_range(Namesakes(condition));
  }
  return Merge(pairs);
}

bool MergedNamesakes::MergeAll(const Function& main) { return Merge(ParameterNamesakes(main)); }

bool MergedNamesakes::Merge(const VariablePairs& pairs) {
  const size_t before = parents_.size();
  for (const auto& [a, b] : pairs) {
    const std::string first = Representative(a);
    const std::string second = Representative(b);
    if (first != second) parents_[std::max(first, second)] = std::min(first, second);
  }
  return parents_.size() > before;
}

}  // namespace granary::frontend
