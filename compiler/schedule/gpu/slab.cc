#include "compiler/schedule/gpu/slab.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/common/nest.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kNarrowestCopyBytes = 4;
// With more, the addresses that stay the same from slab to slab would not fit in registers.
constexpr int64_t kMaxUnrolledPasses = 8;

const Expr kOuter = Expr::Variable("any_outer");
const Expr kGroup = Expr::Variable("any_group");
const Expr kLane = Expr::Variable("lane");

// An element of memory, perhaps widened, where a condition holds, and zero elsewhere.
struct PlainElement {
  Expr load;
  Expr condition;
};

std::optional<PlainElement> AsPlain(const Spelled& element) {
  Expr value = element.value;
  Expr condition = Expr::Number(DType::kBool, 1);
  while (value.kind() != ExprKind::kLoad) {
    const auto let = std::ranges::find_if(element.lets, [&](const Statement& each) {
      return value.kind() == ExprKind::kVariable && std::get<Let>(each).name == value.name();
    });
    if (let != element.lets.end()) {
      value = std::get<Let>(*let).value;
    } else if (value.kind() == ExprKind::kCast && value.dtype() == DType::kF32 &&
               IsShortFloat(value.operand(0).dtype())) {
      value = Expr(value.operand(0));
    } else if (value.kind() == ExprKind::kBranch &&
               value.operand(2) == Expr::Number(value.dtype(), 0)) {
      condition = And(condition, value.operand(0));
      value = Expr(value.operand(1));
    } else {
      return std::nullopt;
    }
  }
  if (IsIndirect(value) || !LoadsIn(condition).empty()) return std::nullopt;
  return PlainElement{value, condition};
}

std::vector<Expr> LoadsOf(const Spelled& element) {
  std::vector<Expr> loads = LoadsIn(element.value);
  for (const Statement& let : element.lets) loads.append_range(LoadsIn(std::get<Let>(let).value));
  return loads;
}

}  // namespace

int64_t Slab::Pitch() const {
  // A fragment of TF32 that lies across the rows is read a word at a time, from four of them.
  const bool is_read_by_words = !is_depth_inner && dtype == DType::kF32;
  return InnerLength() + ((is_read_by_words ? 2 : 1) * kWidestAccessBytes / ByteSize(dtype));
}

Expr Slab::At(const Expr& slot, const Expr& line, const Expr& k) const {
  const Expr outer = slot * OuterLength() + (is_depth_inner ? line : k);
  return Expr::Load(name, dtype, {outer * Pitch() + (is_depth_inner ? k : line)});
}

DType NarrowestType(const Factor& factor) {
  const Spelled element = factor.element(kOuter, kGroup, {});
  if (const std::optional<PlainElement> plain = AsPlain(element)) return plain->load.dtype();
  // The value is computed, and its last step may still be a widening.
  Expr value = element.value;
  if (!element.lets.empty() && value.kind() == ExprKind::kVariable)
    value = std::get<Let>(element.lets.back()).value;
  const bool widens = value.kind() == ExprKind::kCast && value.dtype() == DType::kF32 &&
                      IsShortFloat(value.operand(0).dtype());
  return widens ? value.operand(0).dtype() : element.value.dtype();
}

DType FactorType(const ProductView& view) {
  const DType left = NarrowestType(view.Left(0));
  return left == NarrowestType(view.Right(0)) ? left : DType::kF32;
}

SlabFetcher::SlabFetcher(Factor factor, Slab slab, Direction direction, const Ranges& ranges)
    : factor_(std::move(factor)), slab_(std::move(slab)) {
  const bool preferred = slab_.is_depth_inner;
  for (int64_t width = kWidestAccessBytes / ByteSize(slab_.dtype); width > 0; width /= 2) {
    slab_.is_depth_inner = preferred;
    if (TryWidth(width, ranges)) return;
    slab_.is_depth_inner = !preferred;
    if (direction == Direction::kAsInMemory && TryWidth(width, ranges)) return;
  }
  Bug("any element can be read alone");
}

Spelled SlabFetcher::Element(const Expr& outer, const Expr& inner, const Ranges& ranges) const {
  return slab_.is_depth_inner ? factor_.element(outer, inner, ranges)
                              : factor_.element(inner, outer, ranges);
}

bool SlabFetcher::TryWidth(int64_t width, Ranges ranges) {
  if (ranges.AlignmentOf(InnerExtent()) < width || slab_.InnerLength() % width != 0) return false;
  ranges.DeclareCounter(kOuter.name(), OuterExtent());
  ranges.DeclareCounter(kGroup.name(), Simplify(FloorDiv(InnerExtent(), width)));
  ranges.DeclareCounter(kLane.name(), width);
  const Spelled element = Element(kOuter, kGroup * width + kLane, ranges);
  const auto first_lane = [&](const Expr& expr) {
    return Simplify(Substitute(expr, {{kLane.name(), 0}}), ranges);
  };
  const auto is_wide = [&](const Expr& load) {
    return Stride(load.operand(0), kLane.name()) == 1 &&
           ranges.AlignmentOf(first_lane(load.operand(0))) >= width;
  };
  if (width > 1 && std::ranges::none_of(LoadsOf(element), is_wide)) return false;

  width_ = width;
  const std::optional<PlainElement> plain = AsPlain(element);
  if (plain && plain->load.dtype() == slab_.dtype && !Mentions(plain->condition, kLane.name()) &&
      width * ByteSize(slab_.dtype) >= kNarrowestCopyBytes) {
    source_ = {first_lane(plain->load), plain->condition};
  }
  return true;
}

Block SlabFetcher::Fetch(const LaunchBuilder& launch, const Expr& slot, const Expr& first_line,
                         const Expr& first_depth, const Ranges& ranges) const {
  const bool is_depth_inner = slab_.is_depth_inner;
  const int64_t row_groups = slab_.InnerLength() / width_;
  const int64_t accesses = slab_.OuterLength() * row_groups;
  const int64_t passes = CeilQuotient(accesses, launch.threads);
  OpenLoop pass(passes <= kMaxUnrolledPasses ? LoopKind::kUnrolled : LoopKind::kSerial, "pass",
                passes, ranges);
  const Expr access = pass.counter * launch.threads + launch.thread;
  const Expr own_outer = FloorDiv(access, row_groups);
  const Expr own_group = FloorMod(access, row_groups);

  const Expr groups = Simplify(FloorDiv(InnerExtent(), width_));
  const Expr outer = (is_depth_inner ? first_line : first_depth) + own_outer;
  const Expr group = FloorDiv(is_depth_inner ? first_depth : first_line, width_) + own_group;
  const Expr is_within_depth = is_depth_inner ? Less(group, groups) : Less(outer, OuterExtent());
  const Expr some_outer = Min(outer, LastOf(OuterExtent()));
  const Expr some_group = Min(group, LastOf(groups));
  const auto target = [&](const Expr& lane) {
    const Expr inner = own_group * width_ + lane;
    return is_depth_inner ? slab_.At(slot, own_outer, inner) : slab_.At(slot, inner, own_outer);
  };

  Block code;
  if (source_) {
    const Bindings here{{kOuter.name(), some_outer}, {kGroup.name(), some_group}};
    Intrinsic copy{IntrinsicKind::kCopyAsync,
                   {target(0), Substitute(source_->place, here), width_,
                    And(is_within_depth, Substitute(source_->exists, here))}};
    for (Expr& operand : copy.operands) operand = Simplify(operand, pass.ranges);
    code.emplace_back(std::move(copy));
  } else {
    OpenLoop lane(LoopKind::kVector, kLane.name(), width_, pass.ranges);
    Spelled element = Element(some_outer, some_group * width_ + kLane, lane.ranges);
    const Expr value = Select(Simplify(is_within_depth, pass.ranges),
                              Expr::Cast(slab_.dtype, element.value), Expr::Number(slab_.dtype, 0));
    lane.loop.body = std::move(element).StoredAs(Simplify(target(kLane), lane.ranges), value);
    code.emplace_back(std::move(lane.loop));
  }
  AppendBelow(access, accesses, pass.ranges, std::move(code), pass.loop.body);
  return {std::move(pass.loop)};
}

}  // namespace granary
