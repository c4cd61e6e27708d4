// Compiles symbolic integers to the runtime's instructions, with common subexpression elimination.
// It is called in the order of the plan's steps, and remembers what a run has computed by then.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/link/runtime_plan.h"
#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

class RegisterFile {
 public:
  // Returns the register of a variable, and records that it has a value from here on.
  runtime::Register Bind(const std::string& variable);

  // Returns the register of `value`, and appends to `formula` the instructions that it still needs.
  // If there are any, or `value` is a condition, this also fills in the formula's text and
  // variables. Fails on a variable that has no value yet, and on an operation that the runtime
  // lacks.
  Result<runtime::Register> Compute(const Expr& value, RuntimePlan::Formula& formula);

  // Records that the condition holds from here on. Returns false if that was already known.
  bool Assume(const Expr& condition);

  // What a body computes, binds or assumes is forgotten when it is left, since it may not have run.
  // LeaveBody returns the variables that it bound.
  void EnterBody() { scopes_.emplace_back(); }
  std::set<std::string> LeaveBody();

  const std::vector<int64_t>& initial_values() const { return initial_values_; }

 private:
  struct Scope {
    std::set<std::string> variables;
    std::map<Expr, runtime::Register> values;
    std::set<Expr> conditions;
  };

  Result<runtime::Register> Emit(const Expr& value,
                                 std::vector<runtime::Instruction>& instructions);
  // Appends the phrases that say what a condition, which has been emitted, asks of its numbers.
  Status PhraseDemand(const Expr& condition, const std::string& lead,
                      RuntimePlan::Formula& formula);
  runtime::Register Add(int64_t initial_value);

  std::vector<int64_t> initial_values_;
  std::map<int64_t, runtime::Register> constants_;
  std::map<std::string, runtime::Register> variables_;
  std::vector<Scope> scopes_{1};
};

}  // namespace granary
