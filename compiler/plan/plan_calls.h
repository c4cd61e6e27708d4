// Makes the plan's steps for calls of kernels and of extern functions, and chooses each kernel's
// variant.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compiler/plan/operand.h"
#include "compiler/plan/plan_model.h"

namespace granary {

// Adds to a model's kernels and externs. The model and the options must outlive it.
class CallPlanner {
 public:
  CallPlanner(PlannedModel& model, const VariantOptions& options)
      : model_(model), options_(options) {}

  // Returns a step that calls `callee`, whose variant it chooses for `target`. The operands are its
  // arguments and then its result. The kernel must be able to reach those that have a spacing.
  Plan::Step PlanCall(const Function& callee, const Target& target,
                      const std::vector<Operand>& operands, const std::string& origin);

  // Returns a step that copies the contiguous tensor `from` into one that has a spacing. One kernel
  // serves all sizes.
  Plan::Step PlanRowCopy(DType dtype, const Target& target, const Operand& from,
                         const Operand& into, const std::string& origin);

  // Returns a step for `call`, which is a kExtern node of `caller`.
  Plan::Step PlanExtern(const Function& caller, const Node& call,
                        const std::vector<Operand>& arguments,
                        const std::vector<Plan::Location>& results);

 private:
  size_t Intern(const Function& kernel, const Target& target, const std::vector<bool>& is_stored,
                const std::string& origin);

  PlannedModel& model_;
  const VariantOptions& options_;
  // Positions in model_.kernels, by encoding and target, and by which parameters are stored.
  std::map<std::pair<std::string, std::string_view>, std::map<std::vector<bool>, size_t>> kernels_;
};

// Merges the model's equal kernels, drops those that no step calls, and numbers the rest in the
// order of their first calls.
void MergeEqualKernels(PlannedModel& model);

}  // namespace granary
