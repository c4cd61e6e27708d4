#include "compiler/schedule/common/inliner.h"

#include <algorithm>
#include <utility>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

bool HasPart(const Expr& expr, const Expr& part) {
  return expr == part || std::ranges::any_of(expr.operands(), [&](const Expr& operand) {
           return HasPart(operand, part);
         });
}

// Returns `value`, the inlined form of `load`, with any bounds check that inlining dropped. A stage
// may ignore an index, as a broadcast does, but an index out of range must still be a fault.
Expr KeepChecks(const Expr& load, Expr value, const Block& lets) {
  Visit(load, [&](const Expr& check) {
    if (check.kind() != ExprKind::kCheckedIndex || HasPart(value, check)) return;
    const auto has_it = [&](const Statement& let) {
      return HasPart(std::get<Let>(let).value, check);
    };
    if (std::ranges::any_of(lets, has_it)) return;
    value = Expr::Make(ExprKind::kSelect, {Expr::Cast(DType::kBool, check), value, value});
  });
  return value;
}

}  // namespace

Expr Inliner::Element(size_t stage, const std::vector<Expr>& at) {
  if (!stages_[stage].reduction) return Body(stage, at);
  const auto guard = guard_.transform([&](const Expr& each) { return Simplify(each, ranges_); });
  accumulators.push_back({stage, at, Format("tile_{}", accumulators.size()), guard, lets.size()});
  return Expr::Load(accumulators.back().buffer, stages_[stage].dtype, {slot_});
}

Expr Inliner::Body(size_t stage, const std::vector<Expr>& at) {
  return Part(stage, *stages_[stage].body, at);
}

Expr Inliner::Part(size_t stage, const Expr& part, const std::vector<Expr>& at) {
  const std::vector<Axis> axes = AllAxes(stages_[stage]);
  Bindings bindings;
  for (size_t i = 0; i < axes.size(); ++i) bindings[axes[i].name] = at[i];
  return Simplify(Expand(part, bindings), ranges_);
}

// Substitutes and inlines in one traversal. Substituting first would be wrong: an index that
// depends on data holds loads that are flat already, and they would be flattened again.
Expr Inliner::Expand(const Expr& expr, const Bindings& bindings) {
  if (expr.kind() == ExprKind::kVariable) return Substitute(expr, bindings);
  if (expr.kind() == ExprKind::kBranch) return ExpandBranch(expr, bindings);
  const bool was_in_dot = std::exchange(is_in_dot_, is_in_dot_ || IsDot(expr.kind()));
  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(Expand(operand, bindings));
  is_in_dot_ = was_in_dot;
  const Expr expanded = expr.WithOperands(std::move(operands));
  return expr.kind() == ExprKind::kLoad ? Read(Simplify(expanded, ranges_)) : expanded;
}

Expr Inliner::ExpandBranch(const Expr& branch, const Bindings& bindings) {
  const Expr condition = Expand(branch.operand(0), bindings);
  const std::optional<Expr> outer = guard_;
  const Expr never = Expr::Number(DType::kBool, 0);
  const auto expand_under = [&](const Expr& guard, const Expr& side) {
    guard_ = outer ? Expr::Make(ExprKind::kBranch, {*outer, guard, never}) : guard;
    return Expand(side, bindings);
  };
  const Expr if_true = expand_under(condition, branch.operand(1));
  const Expr if_false = expand_under(Expr::Make(ExprKind::kNot, {condition}), branch.operand(2));
  guard_ = outer;

  // If both sides are accumulators, a branch has no work to skip.
  const auto is_accumulator = [&](const Expr& side) {
    return side.kind() == ExprKind::kLoad &&
           std::ranges::contains(accumulators, side.name(), &Accumulator::buffer);
  };
  const bool selects = is_accumulator(if_true) && is_accumulator(if_false);
  return Expr::Make(selects ? ExprKind::kSelect : ExprKind::kBranch,
                    {condition, if_true, if_false});
}

Expr Inliner::Read(const Expr& load) {
  if (const auto known = values_.find(load); known != values_.end()) return known->second;

  const size_t source = stages_.Source(load);
  Expr value = stages_[source].IsPlaceholder() || HasNest(stages_.schedule.stages[source].placement)
                   ? load.WithOperands({stages_.Position(source, load.operands())})
                   : Element(source, load.operands());
  value = KeepChecks(load, std::move(value), lets);
  if (guard_ || is_in_dot_) return value;
  if (!IsLeaf(value.kind())) {
    const std::string name = Format("v{}", lets.size());
    ranges_.DeclareValue(name, value);
    lets.emplace_back(Let{name, value});
    value = Expr::Variable(name, value.dtype());
  }
  return values_[load] = value;
}

}  // namespace granary
