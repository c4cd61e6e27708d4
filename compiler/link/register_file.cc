#include "compiler/link/register_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/expr/text.h"

namespace granary {
namespace {

using runtime::Operator;
using runtime::Register;

std::optional<Operator> OperatorFor(const Expr& value) {
  static constexpr auto kOperators =
      std::to_array<std::pair<ExprKind, Operator>>({{ExprKind::kAdd, Operator::kAdd},
                                                    {ExprKind::kSub, Operator::kSub},
                                                    {ExprKind::kMul, Operator::kMul},
                                                    {ExprKind::kFloorDiv, Operator::kFloorDiv},
                                                    {ExprKind::kFloorMod, Operator::kFloorMod},
                                                    {ExprKind::kMin, Operator::kMin},
                                                    {ExprKind::kMax, Operator::kMax},
                                                    {ExprKind::kAnd, Operator::kAnd},
                                                    {ExprKind::kOr, Operator::kOr},
                                                    {ExprKind::kXor, Operator::kXor},
                                                    {ExprKind::kEqual, Operator::kEqual},
                                                    {ExprKind::kLess, Operator::kLess},
                                                    {ExprKind::kLessEqual, Operator::kLessEqual},
                                                    {ExprKind::kSelect, Operator::kSelect}});
  if (value.dtype() != DType::kI64 && value.dtype() != DType::kBool) return std::nullopt;
  for (const auto& [kind, code] : kOperators) {
    if (kind == value.kind()) return code;
  }
  return std::nullopt;
}

}  // namespace

Register RegisterFile::Bind(const std::string& variable) {
  scopes_.back().variables.insert(variable);
  if (!variables_.contains(variable)) variables_[variable] = Add(0);
  return variables_[variable];
}

Result<Register> RegisterFile::Compute(const Expr& value, RuntimePlan::Formula& formula) {
  const Register result = GRANARY_TRY(Emit(value, formula.operations));
  if (formula.operations.empty() && value.dtype() != DType::kBool) return result;
  formula.text = Print(value);
  std::vector<std::string> names;
  CollectVariables(value, names);
  for (const std::string& name : names) formula.variables.emplace_back(name, variables_.at(name));
  return result;
}

bool RegisterFile::Assume(const Expr& condition) {
  const auto has_it = [&](const Scope& scope) { return scope.conditions.contains(condition); };
  if (std::ranges::any_of(scopes_, has_it)) return false;
  scopes_.back().conditions.insert(condition);
  return true;
}

std::set<std::string> RegisterFile::LeaveBody() {
  std::set<std::string> variables = std::move(scopes_.back().variables);
  scopes_.pop_back();
  return variables;
}

Result<Register> RegisterFile::Emit(const Expr& value,
                                    std::vector<runtime::Operation>& operations) {
  if (const std::optional<int64_t> constant = value.AsInteger()) {
    if (!constants_.contains(*constant)) constants_[*constant] = Add(*constant);
    return constants_[*constant];
  }
  if (value.kind() == ExprKind::kVariable) {
    const auto binds_it = [&](const Scope& scope) {
      return scope.variables.contains(value.name());
    };
    if (std::ranges::any_of(scopes_, binds_it)) return variables_.at(value.name());
    return Fail("the variable {} has no value here", value.name());
  }
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.values.find(value); found != scope.values.end()) {
      return found->second;
    }
  }

  const std::optional<Operator> code = OperatorFor(value);
  if (!code) return Fail("a run cannot compute the extent {}", Print(value));
  runtime::Operation operation = {.code = *code};
  for (size_t i = 0; i < value.operands().size(); ++i) {
    operation.operands[i] = GRANARY_TRY(Emit(value.operand(i), operations));
  }
  operation.result = scopes_.back().values[value] = Add(0);
  operations.push_back(operation);
  return operation.result;
}

Register RegisterFile::Add(int64_t initial_value) {
  initial_values_.push_back(initial_value);
  return initial_values_.size() - 1;
}

}  // namespace granary
