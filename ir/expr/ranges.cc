#include "ir/expr/ranges.h"

#include <algorithm>
#include <bit>

#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

using enum ExprKind;

constexpr int64_t kUnbounded = Interval::kUnbounded;

int64_t Saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kUnbounded, kUnbounded));
}

Interval Quotient(Interval dividend, Interval divisor) {
  if (divisor.min != divisor.max || divisor.min <= 0) {
    return dividend.min >= 0 && divisor.min >= 0 ? Interval{0, dividend.max} : Interval{};
  }
  const auto divide = [&](int64_t end) {
    return end == kUnbounded || end == -kUnbounded ? end : FloorQuotient(end, divisor.min);
  };
  return {divide(dividend.min), divide(dividend.max)};
}

// Returns the range of a counter that stays below `extent`.
Interval Below(Interval extent) {
  return {0, extent.max == kUnbounded ? kUnbounded : std::max<int64_t>(extent.max, 1) - 1};
}

// A name that is declared again means something new, here and in the extents that mention it.
void Forget(std::map<std::string, Expr>& extents, const std::string& name) {
  std::erase_if(extents, [&](const auto& counter) {
    return counter.first == name || Mentions(counter.second, name);
  });
}

}  // namespace

Interval operator+(Interval a, Interval b) {
  const bool has_min = a.min != -kUnbounded && b.min != -kUnbounded;
  const bool has_max = a.max != kUnbounded && b.max != kUnbounded;
  return {has_min ? Saturate(__int128{a.min} + b.min) : -kUnbounded,
          has_max ? Saturate(__int128{a.max} + b.max) : kUnbounded};
}

Interval operator*(Interval a, Interval b) {
  const auto [min, max] = std::minmax({__int128{a.min} * b.min, __int128{a.min} * b.max,
                                       __int128{a.max} * b.min, __int128{a.max} * b.max});
  return {Saturate(min), Saturate(max)};
}

void Ranges::DeclareCounter(const std::string& name, const Expr& extent) {
  const std::optional<Interval> range = Of(extent);
  variables_[name] = Below(range.value_or(Interval{}));
  alignments_.erase(name);
  Forget(symbolic_extents_, name);
  if (range && range->min != range->max && !Mentions(extent, name))
    symbolic_extents_.emplace(name, extent);
}

void Ranges::DeclareValue(const std::string& name, const Expr& value) {
  variables_[name] = Of(value);
  Forget(symbolic_extents_, name);
  alignments_.erase(name);
  if (const int64_t alignment = AlignmentOf(value); alignment > 1) alignments_[name] = alignment;
}

std::optional<Expr> Ranges::SymbolicExtentOf(const std::string& name) const {
  const auto found = symbolic_extents_.find(name);
  return found == symbolic_extents_.end() ? std::nullopt : std::optional(found->second);
}

int64_t Ranges::AlignmentOf(const Expr& expr) const {
  if (expr.dtype() != DType::kI64) return 1;
  switch (expr.kind()) {
    case kConstant:
      return int64_t{1} << std::countr_zero<uint64_t>(expr.value().integer | kMaxAlignment);
    case kVariable:
      return alignments_.contains(expr.name()) ? alignments_.at(expr.name()) : 1;
    case kMul:
      return std::min(AlignmentOf(expr.operand(0)) * AlignmentOf(expr.operand(1)), kMaxAlignment);
    case kAdd:
    case kSub:
    case kFloorMod:
    case kMin:
    case kMax:
      return std::min(AlignmentOf(expr.operand(0)), AlignmentOf(expr.operand(1)));
    default:
      return 1;
  }
}

std::optional<Interval> Ranges::Of(const Expr& expr) const {
  if (expr.dtype() != DType::kI64) return std::nullopt;
  switch (expr.kind()) {
    case kConstant: {
      const Interval point{expr.value().integer, expr.value().integer};
      if (point.min <= -kUnbounded || point.max >= kUnbounded) return std::nullopt;
      return point;
    }
    case kVariable: {
      const auto declared = variables_.find(expr.name());
      return declared == variables_.end() ? Interval{0, kUnbounded} : declared->second;
    }
    case kCheckedIndex:
      return Of(expr.operand(1)).transform(Below);
    default:
      break;
  }

  if (expr.operands().size() != 2) return std::nullopt;
  const std::optional<Interval> a = Of(expr.operand(0));
  const std::optional<Interval> b = a ? Of(expr.operand(1)) : std::nullopt;
  if (!a || !b) return std::nullopt;
  switch (expr.kind()) {
    case kAdd:
      return *a + *b;
    case kSub:
      return *a + *b * Interval{-1, -1};
    case kMul:
      return *a * *b;
    case kFloorDiv:
      return Quotient(*a, *b);
    case kFloorMod:
      return b->min >= 0 ? Below(*b) : Interval{};
    case kMin:
      return Interval{std::min(a->min, b->min), std::min(a->max, b->max)};
    case kMax:
      return Interval{std::max(a->min, b->min), std::max(a->max, b->max)};
    default:
      return std::nullopt;
  }
}

}  // namespace granary
