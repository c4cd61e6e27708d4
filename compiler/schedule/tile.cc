#include "compiler/schedule/tile.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/inliner.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kCacheLineBytes = 64;

class TileBuilder {
 public:
  TileBuilder(const Stages& stages, const Tile& tile)
      : stages_(stages), tile_(tile), tiling_(stages.schedule.stages[tile.stage].tiling) {}

  Result<Block> Run() {
    const Ranges ranges = RangesWith(tile_.columns);
    // A tile of one column leaves its lanes to the reduction.
    const std::vector<Expr> at = tile_.at(row_, tile_.columns == 1 ? 0 : lane_);
    const Expr slot = Slot(tile_.columns);
    Inliner epilogue(stages_, ranges, slot);
    const Expr value = epilogue.Element(tile_.stage, at);

    const bool loops = tiling_.loops_epilogue && tile_.rows > 1;
    for (const Inliner::Accumulator& accumulator : epilogue.accumulators) {
      const DType dtype = stages_[accumulator.stage].dtype;
      const std::string registers = accumulator.buffer + (loops ? "_registers" : "");
      GRANARY_TRY(Reduce(accumulator, registers));
      if (!loops) continue;
      code_.emplace_back(
          Allocate{Memory::kThread, {accumulator.buffer, dtype, tile_.rows * tile_.columns}});
      code_.push_back(Across(
          tile_.columns, {Store{accumulator.buffer, slot, Expr::Load(registers, dtype, {slot})}}));
    }

    const Expr position = Simplify(stages_.Position(tile_.stage, at), ranges);
    epilogue.lets.emplace_back(Store{stages_[tile_.stage].name, position, value});
    code_.push_back(Across(tile_.columns, std::move(epilogue.lets),
                           loops ? LoopKind::kSerial : LoopKind::kUnrolled));
    return std::move(code_);
  }

 private:
  Ranges RangesWith(int64_t lanes) const {
    Ranges ranges = tile_.ranges;
    ranges.DeclareCounter(row_.name(), tile_.rows);
    ranges.DeclareCounter(lane_.name(), lanes);
    return ranges;
  }

  Expr Slot(int64_t lanes) const { return Simplify(row_ * lanes + lane_, RangesWith(lanes)); }

  // Runs `body` for each lane of each row.
  Statement Across(int64_t lanes, Block body, LoopKind over_rows = LoopKind::kUnrolled) const {
    const For vector{LoopKind::kVector, lane_.name(), lanes, std::move(body)};
    return tile_.rows == 1 ? vector : For{over_rows, row_.name(), tile_.rows, {vector}};
  }

  // Returns the register of a row and a lane, which holds the reduction's identity.
  Expr AllocateRegisters(const std::string& name, const Operation& reduce, int64_t lanes) {
    const Expr identity = Identity(reduce.reduction->combiner, reduce.dtype);
    code_.emplace_back(Allocate{Memory::kRegisters, {name, reduce.dtype, tile_.rows * lanes}});
    code_.push_back(Across(lanes, {Store{name, Slot(lanes), identity}}));
    return Expr::Load(name, reduce.dtype, {Slot(lanes)});
  }

  static Store Update(const Operation& reduce, const Expr& sum, const Expr& term) {
    return {sum.name(), sum.operand(0), Combine(reduce.reduction->combiner, sum, term)};
  }

  // Adds the term at `over` to `sum`, in each of `lanes` lanes.
  Result<Statement> Step(const Inliner::Accumulator& accumulator, const std::vector<Axis>& loops,
                         const std::vector<Expr>& over, const Expr& sum, int64_t lanes) const {
    Ranges ranges = RangesWith(lanes);
    for (const Axis& loop : loops) ranges.DeclareCounter(loop.name, loop.extent);
    std::vector<Expr> at = accumulator.at;
    at.append_range(over);
    Inliner inliner(stages_, ranges);
    const Expr term = inliner.Body(accumulator.stage, at);
    if (!inliner.accumulators.empty())
      return Fail("registers cannot hold a reduction within another");
    inliner.lets.emplace_back(Update(stages_[accumulator.stage], sum, term));
    return Across(lanes, std::move(inliner.lets));
  }

  Block Loops(const std::vector<Axis>& axes, size_t unrolled, Block body) const {
    for (size_t i = axes.size(); i-- > 0;) {
      if (axes[i].extent == 1) continue;
      const bool unrolls = i + unrolled >= axes.size() && axes[i].extent.AsInteger();
      const LoopKind kind = unrolls ? LoopKind::kUnrolled : LoopKind::kSerial;
      body = {For{kind, axes[i].name, axes[i].extent, std::move(body)}};
    }
    return body;
  }

  Status Reduce(const Inliner::Accumulator& accumulator, const std::string& registers) {
    if (accumulator.is_guarded || std::ranges::any_of(accumulator.at, IsIndirect)) {
      return Fail("registers cannot hold a reduction that is gathered from or read in a branch");
    }
    const Operation& reduce = stages_[accumulator.stage];
    const std::vector<Axis>& axes = reduce.reduction->axes;
    const Expr sum = AllocateRegisters(registers, reduce, tile_.columns);
    if (Volume(axes) == 0) return {};
    if (tiling_.reduction_lanes > 1 && !axes.empty()) return ReduceAlongLanes(accumulator, sum);

    Block step = tiling_.prefetches_panels ? Prefetches(accumulator) : Block{};
    step.push_back(GRANARY_TRY(Step(accumulator, axes, Variables(axes), sum, tile_.columns)));
    code_.append_range(Loops(axes, tiling_.unrolled_reduction_axes, std::move(step)));
    return {};
  }

  // Each lane sums its share of the last axis. What fills no vector goes straight into `sum`.
  Status ReduceAlongLanes(const Inliner::Accumulator& accumulator, const Expr& sum) {
    const Operation& reduce = stages_[accumulator.stage];
    std::vector<Axis> axes = reduce.reduction->axes;
    std::vector<Expr> over = Variables(axes);
    const Axis last = axes.back();
    const int64_t lanes = std::min(tiling_.reduction_lanes, Volume({last}));
    const Expr partial = AllocateRegisters(sum.name() + "_lanes", reduce, lanes);

    axes.back().extent = Simplify(FloorDiv(last.extent, lanes));
    over.back() = over.back() * lanes + lane_;
    Block body =
        Loops({axes.back()}, 0, {GRANARY_TRY(Step(accumulator, axes, over, partial, lanes))});
    const Expr done = axes.back().extent * lanes;
    const Expr rest = axes.back().extent = Simplify(FloorMod(last.extent, lanes));
    if (!rest.AsInteger()) {
      over.back() = done + Expr::Variable(last.name);
      body.append_range(
          Loops({axes.back()}, 0, {GRANARY_TRY(Step(accumulator, axes, over, sum, 1))}));
    } else if (rest != 0) {
      over.back() = done + lane_;
      body.push_back(GRANARY_TRY(Step(accumulator, axes, over, sum, rest.value().integer)));
    }
    axes.pop_back();
    code_.append_range(Loops(axes, 0, std::move(body)));
    code_.push_back(Across(lanes, {Update(reduce, sum, partial)}));
    return {};
  }

  // The tiles of a block of rows read one panel in turn. Each fetches its share of the next, a
  // little at every step, so that weights arrive from memory evenly and before they are needed.
  Block Prefetches(const Inliner::Accumulator& accumulator) const {
    const Operation& reduce = stages_[accumulator.stage];
    const std::vector<Axis>& axes = reduce.reduction->axes;
    Ranges ranges = tile_.ranges;
    for (const Axis& axis : axes) ranges.DeclareCounter(axis.name, axis.extent);
    const Expr step =
        tile_.turn * ElementCount(Extents(axes)) + Flatten(Variables(axes), Extents(axes));

    Block prefetches;
    for (const Expr& load : LoadsIn(*reduce.body)) {
      const size_t source = stages_.Source(load);
      const int64_t width = stages_.PanelWidth(source);
      if (width == 0) continue;
      std::vector<Expr> next_panel(load.operands().size());
      next_panel.back() =
          Substitute(accumulator.at.back(), {{row_.name(), 0}, {lane_.name(), 0}}) + width;
      // A share that is not known yet is held to one line, to keep a loop out of each step.
      const int64_t line_length = kCacheLineBytes / ByteSize(load.dtype());
      Expr share = CeilDiv(width, tile_.turns);
      if (!share.AsInteger()) share = Min(share, line_length);
      for (int64_t line = 0; line < share.AsInteger().value_or(1); line += line_length) {
        const Expr index = stages_.Position(source, next_panel) + step * share + line;
        prefetches.emplace_back(Prefetch{load.name(), Simplify(index, ranges)});
      }
    }
    return prefetches;
  }

  const Stages& stages_;
  const Tile& tile_;
  const Tiling& tiling_;
  const Expr row_ = Expr::Variable("row");
  const Expr lane_ = Expr::Variable("lane");
  Block code_;
};

}  // namespace

Expr Combine(ExprKind combiner, const Expr& so_far, const Expr& term) {
  if (combiner == ExprKind::kAdd && term.kind() == ExprKind::kMul && IsFloat(term.dtype())) {
    return Expr::Make(ExprKind::kMulAdd, {term.operand(0), term.operand(1), so_far});
  }
  return Expr::Make(combiner, {so_far, term});
}

Result<Block> BuildTile(const Stages& stages, const Tile& tile) {
  return TileBuilder(stages, tile).Run();
}

}  // namespace granary
