#include "compiler/link/register_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/expr/dimension_name.h"
#include "ir/expr/text.h"

namespace granary {
namespace {

using runtime::Opcode;
using runtime::Register;

std::optional<Opcode> OpcodeFor(const Expr& value) {
  static constexpr auto kOpcodes =
      std::to_array<std::pair<ExprKind, Opcode>>({{ExprKind::kAdd, Opcode::kAdd},
                                                  {ExprKind::kSub, Opcode::kSub},
                                                  {ExprKind::kMul, Opcode::kMul},
                                                  {ExprKind::kFloorDiv, Opcode::kFloorDiv},
                                                  {ExprKind::kFloorMod, Opcode::kFloorMod},
                                                  {ExprKind::kMin, Opcode::kMin},
                                                  {ExprKind::kMax, Opcode::kMax},
                                                  {ExprKind::kAnd, Opcode::kAnd},
                                                  {ExprKind::kOr, Opcode::kOr},
                                                  {ExprKind::kXor, Opcode::kXor},
                                                  {ExprKind::kEqual, Opcode::kEqual},
                                                  {ExprKind::kLess, Opcode::kLess},
                                                  {ExprKind::kLessEqual, Opcode::kLessEqual},
                                                  {ExprKind::kSelect, Opcode::kSelect}});
  if (value.dtype() != DType::kI64 && value.dtype() != DType::kBool) return std::nullopt;
  for (const auto& [kind, opcode] : kOpcodes) {
    if (kind == value.kind()) return opcode;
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
  const Register result = GRANARY_TRY(Emit(value, formula.instructions));
  if (formula.instructions.empty() && value.dtype() != DType::kBool) return result;
  if (value.dtype() == DType::kBool) GRANARY_TRY(PhraseDemand(value, "", formula));
  std::vector<std::string> names;
  CollectVariables(value, names);
  for (const std::string& name : names)
    formula.variables.emplace_back(DimensionName(name), variables_.at(name));
  return result;
}

Status RegisterFile::PhraseDemand(const Expr& condition, const std::string& lead,
                                  RuntimePlan::Formula& formula) {
  const auto add = [&](std::string text, const Expr& number) -> Status {
    formula.demand.emplace_back(std::move(text), GRANARY_TRY(Emit(number, formula.instructions)));
    return {};
  };
  const auto compare = [&](const char* verb, const char* reversed_verb) -> Status {
    // The constant is the bound, so it goes last.
    const size_t subject = condition.operand(0).AsInteger() ? 1 : 0;
    GRANARY_TRY(add(lead, condition.operand(subject)));
    return add(subject == 0 ? verb : reversed_verb, condition.operand(1 - subject));
  };
  switch (condition.kind()) {
    case ExprKind::kAnd:
    case ExprKind::kOr:
      GRANARY_TRY(PhraseDemand(condition.operand(0), lead, formula));
      return PhraseDemand(condition.operand(1),
                          condition.kind() == ExprKind::kAnd ? " and " : ", or ", formula);
    case ExprKind::kEqual:
      return compare(" must equal ", " must equal ");
    case ExprKind::kLess:
      return compare(" must be less than ", " must be more than ");
    case ExprKind::kLessEqual:
      return compare(" must be at most ", " must be at least ");
    default:
      return add(lead + "a condition must be 1 and is ", condition);
  }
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
                                    std::vector<runtime::Instruction>& instructions) {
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

  const std::optional<Opcode> opcode = OpcodeFor(value);
  if (!opcode) return Fail("a run cannot compute the extent {}", Print(value));
  runtime::Instruction instruction = {.opcode = *opcode};
  for (size_t i = 0; i < value.operands().size(); ++i) {
    instruction.operands[i] = GRANARY_TRY(Emit(value.operand(i), instructions));
  }
  instruction.result = scopes_.back().values[value] = Add(0);
  instructions.push_back(instruction);
  return instruction.result;
}

Register RegisterFile::Add(int64_t initial_value) {
  initial_values_.push_back(initial_value);
  return initial_values_.size() - 1;
}

}  // namespace granary
