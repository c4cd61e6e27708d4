// Gives symbolic integers their registers, and remembers which ones a run has computed by the step
// that is being assembled, so that it computes each only once.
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
  // Notes that the variable has a value from here on.
  runtime::Register Bind(const std::string& variable);

  // Appends to `formula` what remains to be done for `value`, and describes `value` there if that
  // is anything, or if it is a condition. Fails if it mentions a variable that has no value.
  Result<runtime::Register> Compute(const Expr& value, RuntimePlan::Formula& formula);

  // Notes that the condition holds from here on. False if that was known.
  bool Assume(const Expr& condition);

  // What a body computes is forgotten after it, since it may not have run. Leaving gives the
  // variables that it bound.
  void EnterBody() { scopes_.emplace_back(); }
  std::set<std::string> LeaveBody();

  const std::vector<int64_t>& initial_values() const { return initial_values_; }

 private:
  struct Scope {
    std::set<std::string> variables;
    std::map<Expr, runtime::Register> values;
    std::set<Expr> conditions;
  };

  Result<runtime::Register> Emit(const Expr& value, std::vector<runtime::Operation>& operations);
  runtime::Register Add(int64_t initial_value);

  std::vector<int64_t> initial_values_;
  std::map<int64_t, runtime::Register> constants_;
  std::map<std::string, runtime::Register> variables_;
  std::vector<Scope> scopes_{1};
};

}  // namespace granary
