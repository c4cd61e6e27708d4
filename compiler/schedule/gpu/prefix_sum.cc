// A *line* is the elements along the axis. One thread sums a line that is short, or one of many
// that lie side by side. Any other is cut into parts of one block each: a first launch totals the
// parts, and a second scans each from the total of those before it.

#include "compiler/schedule/gpu/prefix_sum.h"

#include <utility>

#include "compiler/schedule/gpu/launch.h"
#include "ir/expr/simplify.h"
#include "ir/tensor/program.h"

namespace granary {
namespace {

constexpr int64_t kThreads = 256;
constexpr int64_t kWarps = kThreads / kWarpSize;
constexpr int64_t kMaxSerialLength = 32;
constexpr int64_t kManyLines = 4096;
constexpr int64_t kMinPartLength = 2048;
constexpr int64_t kWantedBlocks = 264;

class PrefixSumBuilder {
 public:
  PrefixSumBuilder(const Buffer& y, const Buffer& x, const CollapsedShape& shape)
      : y_(y),
        x_(x),
        shape_(shape),
        lines_(Simplify(shape.outer * shape.inner)),
        parts_(Simplify(
            Min(SplitsFor(kWantedBlocks, lines_), Max(FloorDiv(shape.length, kMinPartLength), 1)))),
        totals_{"part_totals", RunningType(ExprKind::kAdd, x.dtype)},
        // Adding the negative zero changes no number, not even itself.
        zero_(Expr::Number(totals_.dtype, -0.0)) {}

  Block Run() const {
    Block in_parts{
        Allocate{Memory::kGlobalScratch, {totals_.name, totals_.dtype, Simplify(lines_ * parts_)}}};
    in_parts.append_range(ChooseLaunches(Less(1, parts_), {TotalParts()}));
    in_parts.push_back(ScanParts());
    const Expr are_side_by_side = And(Less(1, shape_.inner), LessEqual(kManyLines, lines_));
    return ChooseLaunches(Or(LessEqual(shape_.length, kMaxSerialLength), are_side_by_side),
                          {ScanSerially()}, std::move(in_parts));
  }

 private:
  Expr Position(const Expr& line, const Expr& i) const {
    return (FloorDiv(line, shape_.inner) * shape_.length + i) * shape_.inner +
           FloorMod(line, shape_.inner);
  }

  Expr Term(const Expr& position) const { return Expr::Cast(totals_.dtype, At(x_, position)); }

  Statement ScanSerially() const {
    return LaunchOver(lines_, [&](CodeScope& scope, const Expr& line) {
      const Expr total = scope.Register("total", zero_);
      scope.Loop(LoopKind::kSerial, "i", shape_.length, [&](CodeScope& each, const Expr& i) {
        each.Set(total, total + Term(Position(line, i)));
        each.Set(At(y_, Position(line, i)), Expr::Cast(y_.dtype, total));
      });
    });
  }

  // Runs `body` for each round of the block's part, in which each thread has one element. It gets a
  // register with that element or zero, whether the element exists, and its position.
  void ForEachRound(LaunchBuilder& launch, const auto& body) const {
    const Expr rounds = CeilDiv(CeilDiv(shape_.length, kThreads), parts_);
    launch.Write([&](CodeScope& scope) {
      scope.Loop(LoopKind::kSerial, "round", rounds, [&](CodeScope& each, const Expr& round) {
        const Expr i = each.Index(
            "i", (FloorMod(launch.block, parts_) * rounds + round) * kThreads + launch.thread);
        const Expr position = each.Index("position", Position(FloorDiv(launch.block, parts_), i));
        const Expr term = each.Register("term", zero_);
        each.If(Less(i, shape_.length),
                [&](CodeScope& inside) { inside.Set(term, Term(position)); });
        body(each, term, Less(i, shape_.length), position);
      });
    });
  }

  Statement TotalParts() const {
    LaunchBuilder launch(lines_ * parts_, kThreads);
    Expr total;
    launch.Write([&](CodeScope& scope) { total = scope.Register("total", zero_); });
    ForEachRound(launch, [&](CodeScope& scope, const Expr& term, const Expr&, const Expr&) {
      scope.Set(total, total + term);
    });
    launch.CombineAcrossBlock(ExprKind::kAdd, total);
    AppendBelow(launch.thread, 1, launch.ranges, {StoreInto(totals_[launch.block], total)},
                launch.code);
    return Must(std::move(launch).Finish());
  }

  Statement ScanParts() const {
    LaunchBuilder launch(lines_ * parts_, kThreads);
    const LocalBuffer of_warps{"warp_totals", totals_.dtype};
    launch.Allocate({of_warps.name, of_warps.dtype, kWarps});
    const Expr lane = FloorMod(launch.thread, kWarpSize);
    const Expr warp = FloorDiv(launch.thread, kWarpSize);
    Expr carry;  // The total of all earlier rounds and parts.
    launch.Write([&](CodeScope& scope) {
      carry = scope.Register("carry", zero_);
      const Expr part = FloorMod(launch.block, parts_);
      scope.Loop(LoopKind::kSerial, "earlier", part, [&](CodeScope& each, const Expr& earlier) {
        each.Set(carry, carry + totals_[launch.block - part + earlier]);
      });
    });
    ForEachRound(
        launch, [&](CodeScope& scope, const Expr& sum, const Expr& exists, const Expr& position) {
          // In a butterfly, the upper of two groups of lanes adds the lower one's total to its
          // sums.
          const Expr total = scope.Register("total", sum);
          const Expr other = scope.Register("other", zero_);
          for (int64_t mask = 1; mask < kWarpSize; mask *= 2) {
            scope.code.emplace_back(Intrinsic{IntrinsicKind::kShuffle, {other, total, mask}});
            scope.Set(sum, Select(Equal(FloorMod(FloorDiv(lane, mask), 2), 1), other + sum, sum));
            scope.Set(total, total + other);
          }
          scope.If(Equal(lane, 0), [&](CodeScope& inside) { inside.Set(of_warps[warp], total); });
          scope.code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
          for (int64_t each = 0; each < kWarps; ++each) {
            scope.Set(sum, Select(Equal(warp, each), carry + sum, sum));
            scope.Set(carry, carry + of_warps[each]);
          }
          scope.code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
          scope.If(exists, [&](CodeScope& inside) {
            inside.Set(At(y_, position), Expr::Cast(y_.dtype, sum));
          });
        });
    return Must(std::move(launch).Finish());
  }

  const Buffer& y_;
  const Buffer& x_;
  const CollapsedShape& shape_;
  Expr lines_;
  Expr parts_;  // Of each line.
  LocalBuffer totals_;
  Expr zero_;
};

}  // namespace

Block PrefixSumLaunches(const Buffer& y, const Buffer& x, const CollapsedShape& shape) {
  return PrefixSumBuilder(y, x, shape).Run();
}

}  // namespace granary
