#include "compiler/schedule/common/interior.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Rewrites a tile in place, and collects the margins that must not be negative for that to be
// right.
class ClampRemover {
 public:
  explicit ClampRemover(const Ranges& ranges) : ranges_(ranges) {}

  void Run(Block& block) {
    for (Statement& statement : block) {
      if (auto* loop = std::get_if<For>(&statement)) {
        inner_[loop->variable] = Varies(loop->extent) ? std::nullopt : std::optional(loop->extent);
        Run(loop->body);
      } else if (auto* branch = std::get_if<If>(&statement)) {
        Run(branch->then);
        Run(branch->otherwise);
      } else if (auto* let = std::get_if<Let>(&statement)) {
        let->value = WithoutClamps(let->value);
        inner_[let->name] = std::nullopt;
      } else if (auto* store = std::get_if<Store>(&statement)) {
        store->value = WithoutClamps(store->value);
      }
    }
  }

  std::set<Expr> margins;

 private:
  bool Varies(const Expr& expr) const {
    return expr.kind() == ExprKind::kVariable
               ? inner_.contains(expr.name())
               : std::ranges::any_of(expr.operands(), [&](const Expr& x) { return Varies(x); });
  }

  // Notes that `margin` must not be negative anywhere in the tile. Returns false, and notes
  // nothing, unless it is affine in the tile's loops, and may well hold.
  bool Assume(Expr margin) {
    const auto is_opaque = [&](const auto& each) {
      return !each.second && Mentions(margin, each.first);
    };
    if (!Varies(margin) || !ranges_.Of(margin) || Contains(margin, ExprKind::kCheckedIndex) ||
        std::ranges::any_of(inner_, is_opaque)) {
      return false;
    }
    margin = Simplify(margin, ranges_);
    for (const auto& [name, extent] : inner_) {
      const std::optional<int64_t> stride = Stride(margin, name);
      if (!stride) return false;
      if (stride == 0) continue;
      const Expr least_at = *stride < 0 ? extent.value_or(1) - 1 : 0;
      margin = Simplify(Substitute(margin, {{name, least_at}}), ranges_);
    }
    if (ranges_.Of(margin).value_or(Interval{}).max < 0) return false;
    margins.insert(margin);
    return true;
  }

  Expr Assuming(const Expr& condition) {
    if (condition.kind() == ExprKind::kAnd)
      return And(Assuming(condition.operand(0)), Assuming(condition.operand(1)));
    const bool is_strict = condition.kind() == ExprKind::kLess;
    const bool compares = (is_strict || condition.kind() == ExprKind::kLessEqual) &&
                          condition.operand(0).dtype() == DType::kI64;
    return compares && Assume(condition.operand(1) - condition.operand(0) - (is_strict ? 1 : 0))
               ? Expr::Number(DType::kBool, 1)
               : condition;
  }

  Expr WithoutClamps(const Expr& value) {
    return Rewrite(value, [&](const Expr& part) -> Expr {
      // Only a branch to a fill value is rarely taken. One between two loads is a concatenation.
      if (part.kind() == ExprKind::kBranch && !Varies(part.operand(2)))
        return part.WithOperands({Assuming(part.operand(0)), part.operand(1), part.operand(2)});
      const bool is_min = part.kind() == ExprKind::kMin;
      if ((!is_min && part.kind() != ExprKind::kMax) || part.dtype() != DType::kI64) return part;
      const size_t moving = Varies(part.operand(0)) ? 0 : 1;
      const Expr& index = part.operand(moving);
      const Expr& bound = part.operand(1 - moving);
      return !Varies(bound) && Assume(is_min ? bound - index : index - bound) ? index : part;
    });
  }

  const Ranges& ranges_;
  // The variables that the tile defines, with the extent of each loop that has a fixed one.
  std::map<std::string, std::optional<Expr>> inner_;
};

// Returns whether all the margins hold. Of those that differ by a constant, the least decides.
Expr AllHold(const std::set<Expr>& margins, const Ranges& ranges) {
  Expr holds = Expr::Number(DType::kBool, 1);
  for (const Expr& margin : margins) {
    const auto is_less = [&](const Expr& other) {
      return Simplify(margin - other, ranges).AsInteger() > 0;
    };
    if (std::ranges::none_of(margins, is_less)) holds = And(holds, LessEqual(0, margin));
  }
  return Simplify(holds, ranges);
}

}  // namespace

Block SplitInterior(Block tile, const Ranges& ranges) {
  Block interior = tile;
  ClampRemover remover(ranges);
  remover.Run(interior);
  if (remover.margins.empty()) return tile;
  return {If{AllHold(remover.margins, ranges), std::move(interior), std::move(tile)}};
}

}  // namespace granary
