#include "compiler/schedule/gpu/shared_tile.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/common/nest.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kNarrowestCopyBytes = 4;
// With more, the addresses that are invariant in the main loop would not fit in registers.
constexpr int64_t kMaxUnrolledIterations = 8;

const Expr kOuter = Expr::Variable("any_outer");
const Expr kGroup = Expr::Variable("any_group");
const Expr kLane = Expr::Variable("lane");

// A value that is a load, perhaps widened, where `condition` holds, and is zero elsewhere.
struct PlainElement {
  Expr load;
  Expr condition;
};

bool IsWidening(const Expr& value) {
  if (value.kind() != ExprKind::kCast) return false;
  const DType from = value.operand(0).dtype();
  return value.dtype() == DType::kF32 ? IsShortFloat(from)
                                      : value.dtype() == DType::kI32 && IsByte(from);
}

std::optional<PlainElement> AsPlain(const InlinedValue& element) {
  Expr value = element.value;
  Expr condition = Expr::Number(DType::kBool, 1);
  while (value.kind() != ExprKind::kLoad) {
    const auto let = std::ranges::find_if(element.lets, [&](const Statement& each) {
      return value.kind() == ExprKind::kVariable && std::get<Let>(each).name == value.name();
    });
    if (let != element.lets.end()) {
      value = std::get<Let>(*let).value;
    } else if (IsWidening(value)) {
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

}  // namespace

int64_t SharedTile::Pitch() const {
  // ldmatrix cannot transpose TF32, so such a fragment is read one word at a time, from four rows
  // at once. That takes twice the padding.
  const bool is_read_by_words = !is_depth_inner && dtype == DType::kF32;
  return InnerLength() + ((is_read_by_words ? 2 : 1) * kWidestAccessBytes / ByteSize(dtype));
}

Expr SharedTile::At(const Expr& slot, const Expr& line, const Expr& k) const {
  const Expr outer = slot * OuterLength() + (is_depth_inner ? line : k);
  return Expr::Load(name, dtype, {outer * Pitch() + (is_depth_inner ? k : line)});
}

DType NarrowestType(const GemmFactor& factor) {
  const InlinedValue element = factor.element(kOuter, kGroup, {});
  if (const std::optional<PlainElement> plain = AsPlain(element)) return plain->load.dtype();
  // The value is computed, but its last operation may still be a widening cast.
  Expr value = element.value;
  if (!element.lets.empty() && value.kind() == ExprKind::kVariable)
    value = std::get<Let>(element.lets.back()).value;
  return IsWidening(value) ? value.operand(0).dtype() : element.value.dtype();
}

DType FactorType(const GemmView& view) {
  const DType left = NarrowestType(view.Left(0));
  const DType right = NarrowestType(view.Right(0));
  const bool suit = IsByte(left) ? left == DType::kU8 && right == DType::kI8 : left == right;
  return suit ? left : DType::kF32;
}

SharedTileLoader::SharedTileLoader(GemmFactor factor, SharedTile shared_tile, Direction direction,
                                   const Ranges& ranges)
    : factor_(std::move(factor)), tile_(std::move(shared_tile)) {
  const bool preferred = tile_.is_depth_inner;
  for (int64_t width = kWidestAccessBytes / ByteSize(tile_.dtype); width > 0; width /= 2) {
    tile_.is_depth_inner = preferred;
    if (TryWidth(width, ranges)) return;
    tile_.is_depth_inner = !preferred;
    if (direction == Direction::kAsInMemory && TryWidth(width, ranges)) return;
  }
  Bug("any element can be read alone");
}

InlinedValue SharedTileLoader::Element(const Expr& outer, const Expr& inner,
                                       const Ranges& ranges) const {
  return tile_.is_depth_inner ? factor_.element(outer, inner, ranges)
                              : factor_.element(inner, outer, ranges);
}

bool SharedTileLoader::TryWidth(int64_t width, Ranges ranges) {
  if (ranges.AlignmentOf(InnerExtent()) < width || tile_.InnerLength() % width != 0) return false;
  ranges.DeclareCounter(kOuter.name(), OuterExtent());
  ranges.DeclareCounter(kGroup.name(), Simplify(FloorDiv(InnerExtent(), width)));
  ranges.DeclareCounter(kLane.name(), width);
  const InlinedValue element = Element(kOuter, kGroup * width + kLane, ranges);
  const auto first_lane = [&](const Expr& expr) {
    return Simplify(Substitute(expr, {{kLane.name(), 0}}), ranges);
  };
  const auto is_wide = [&](const Expr& load) {
    return Stride(load.operand(0), kLane.name()) == 1 &&
           ranges.AlignmentOf(first_lane(load.operand(0))) >= width;
  };
  if (width > 1 && std::ranges::none_of(element.Loads(), is_wide)) return false;

  width_ = width;
  const std::optional<PlainElement> plain = AsPlain(element);
  if (plain && plain->load.dtype() == tile_.dtype && !Mentions(plain->condition, kLane.name()) &&
      width * ByteSize(tile_.dtype) >= kNarrowestCopyBytes) {
    source_ = {first_lane(plain->load), plain->condition};
  }
  return true;
}

// Adjacent threads make adjacent accesses, so that those to global memory coalesce.
Block SharedTileLoader::Load(const LaunchBuilder& launch, const Expr& slot, const Expr& first_line,
                             const Expr& first_depth, const Ranges& ranges) const {
  const bool is_depth_inner = tile_.is_depth_inner;
  const int64_t row_groups = tile_.InnerLength() / width_;
  const int64_t accesses = tile_.OuterLength() * row_groups;
  const int64_t iterations = CeilQuotient(accesses, launch.threads);
  OpenLoop iteration(iterations <= kMaxUnrolledIterations ? LoopKind::kUnrolled : LoopKind::kSerial,
                     "pass", iterations, ranges);
  const Expr access = iteration.counter * launch.threads + launch.thread;
  const Expr own_outer = FloorDiv(access, row_groups);
  const Expr own_group = FloorMod(access, row_groups);

  const Expr groups = Simplify(FloorDiv(InnerExtent(), width_));
  const Expr outer = (is_depth_inner ? first_line : first_depth) + own_outer;
  const Expr group = FloorDiv(is_depth_inner ? first_depth : first_line, width_) + own_group;
  const Expr is_within_depth = is_depth_inner ? Less(group, groups) : Less(outer, OuterExtent());
  const Expr clamped_outer = Min(outer, LastOf(OuterExtent()));
  const Expr clamped_group = Min(group, LastOf(groups));
  const auto target = [&](const Expr& lane) {
    const Expr inner = own_group * width_ + lane;
    return is_depth_inner ? tile_.At(slot, own_outer, inner) : tile_.At(slot, inner, own_outer);
  };

  Block code;
  if (source_) {
    const Bindings here{{kOuter.name(), clamped_outer}, {kGroup.name(), clamped_group}};
    Intrinsic copy{IntrinsicKind::kCopyAsync,
                   {target(0), Substitute(source_->place, here), width_,
                    And(is_within_depth, Substitute(source_->exists, here))}};
    for (Expr& operand : copy.operands) operand = Simplify(operand, iteration.ranges);
    code.emplace_back(std::move(copy));
  } else {
    OpenLoop lane(LoopKind::kVector, kLane.name(), width_, iteration.ranges);
    InlinedValue element = Element(clamped_outer, clamped_group * width_ + kLane, lane.ranges);
    const Expr value = Select(Simplify(is_within_depth, iteration.ranges),
                              Expr::Cast(tile_.dtype, element.value), Expr::Number(tile_.dtype, 0));
    lane.loop.body = std::move(element).StoredAs(Simplify(target(kLane), lane.ranges), value);
    code.emplace_back(std::move(lane.loop));
  }
  AppendBelow(access, accesses, iteration.ranges, std::move(code), iteration.loop.body);
  return {std::move(iteration.loop)};
}

}  // namespace granary
