// Makes the plan's steps for calls of kernels and of extern functions. Equal kernels are shared,
// and each weight goes into the weights file once for each layout in which some kernel reads it.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/plan/plan_model.h"

namespace granary {

// An operand is either a value in memory or a stored weight. The latter is a node of
// WeightsLayout::source, and gets its place in the file only when a reader has chosen its layout.
using Operand = std::variant<Plan::Location, NodeId>;

// Adds to a model's kernels, externs and weights. The model and the options must outlive it.
class CallPlanner {
 public:
  CallPlanner(PlannedModel& model, const VariantOptions& options)
      : model_(model), options_(options) {}

  // Returns a step that calls `callee`, whose variant it chooses for `target`.
  Plan::Step PlanCall(const Function& callee, const Target& target,
                      const std::vector<Operand>& arguments, Plan::Location result,
                      const std::string& origin);

  // Returns a step for `call`, which is a kExtern node of `caller`.
  Plan::Step PlanExtern(const Function& caller, const Node& call,
                        const std::vector<Operand>& arguments,
                        const std::vector<Plan::Location>& results);

  // Returns where an operand is. A stored weight is added to the file at its first use in a layout.
  // `panel_width` is as in Variant.
  Plan::Location Locate(const Operand& operand, int64_t panel_width = 0);

 private:
  size_t Intern(const Function& kernel, const Target& target, const std::vector<bool>& is_stored,
                const std::string& origin);
  bool CanPack(const Operand& operand, const StructInfo& parameter) const;

  PlannedModel& model_;
  const VariantOptions& options_;
  // Positions in model_.kernels, by encoding and target, and by which parameters are stored.
  std::map<std::pair<std::string, std::string_view>, std::map<std::vector<bool>, size_t>> kernels_;
  std::map<std::pair<NodeId, int64_t>, int64_t> offsets_;  // By value and panel width.
};

}  // namespace granary
