#include "compiler/schedule/common/tile.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/interior.h"
#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/common/panel_slice.h"
#include "compiler/schedule/common/prefetch.h"
#include "compiler/schedule/common/reduction_domain.h"
#include "compiler/schedule/common/summation.h"
#include "ir/expr/simplify.h"
#include "ir/graph/graph.h"

namespace granary {
namespace {

constexpr int64_t kPrefetchDistance = 16;  // In iterations of a reduction.
// The vector width of a guarded reduction, which is computed for one element at a time.
constexpr int64_t kGuardedLanes = 32;

class TileBuilder {
 public:
  TileBuilder(const Stages& stages, const Tile& tile, const Tiling& tiling)
      : stages_(stages), tile_(tile), tiling_(tiling) {}

  Result<Block> Run() {
    const Ranges ranges = RangesWith(tile_.columns);
    // In a tile of one column, the vector lanes are left for the reduction to use.
    const std::vector<Expr> at = tile_.at(row_, tile_.columns == 1 ? 0 : lane_);
    const Expr slot = Slot(tile_.columns);
    Inliner epilogue(stages_, ranges, slot);
    const Expr value = epilogue.Element(tile_.stage, at);

    const bool has_guards = std::ranges::any_of(
        epilogue.accumulators, [](const auto& each) { return each.guard.has_value(); });
    if (has_guards && tiling_.k_blocks > 1)
      return Fail("a reduction in a branch cannot be K-blocked");
    const bool loops = tiling_.loops_epilogue && tile_.rows > 1 && !has_guards;
    const Expr position = Simplify(stages_.Position(tile_.stage, at), ranges);
    if (tiling_.prefetches_epilogue) PrefetchEpilogue(epilogue.lets, position);
    Block finish;
    Block spill;
    for (const Inliner::Accumulator& accumulator : epilogue.accumulators) {
      const DType dtype = stages_[accumulator.stage].dtype;
      const Expr sum = Expr::Load(accumulator.buffer + (loops ? "_registers" : ""), dtype, {slot});
      GRANARY_TRY(accumulator.guard ? ReduceWhereGuarded(accumulator, epilogue.lets)
                                    : Reduce(accumulator, sum.name()));
      if (tiling_.k_blocks > 1) spill.push_back(Copy(sum, PartialSum()));
      if (!loops) continue;
      finish.emplace_back(Allocate{Memory::kThreadScratch,
                                   {accumulator.buffer, dtype, tile_.rows * tile_.columns}});
      finish.push_back(Copy(sum, Expr::Load(accumulator.buffer, dtype, {slot})));
    }

    epilogue.lets.emplace_back(Store{stages_[tile_.stage].name, position, value});
    finish.push_back(ForEachLane(tile_.columns, std::move(epilogue.lets),
                                 loops ? LoopKind::kSerial : LoopKind::kUnrolled));
    if (!spill.empty())
      finish = {If{Less(tile_.k_block, tiling_.k_blocks - 1), std::move(spill), std::move(finish)}};
    code_.append_range(std::move(finish));
    if (!tiling_.splits_interior || SplitsWindowRows()) return std::move(code_);
    return SplitInterior(std::move(code_), tile_.ranges);
  }

 private:
  // A window too large to unroll is tested one row at a time, because on a small image nearly every
  // tile has some row in the padding.
  bool SplitsWindowRows() const {
    return tiling_.splits_interior && tiling_.unrolled_reduction_axes > 0 &&
           tiling_.unrolled_reduction_axes < reduction_rank_;
  }

  Ranges RangesWith(int64_t lanes) const {
    Ranges ranges = tile_.ranges;
    ranges.DeclareCounter(row_.name(), tile_.rows);
    ranges.DeclareCounter(lane_.name(), lanes);
    return ranges;
  }

  Expr Slot(int64_t lanes) const { return Simplify(row_ * lanes + lane_, RangesWith(lanes)); }

  // Runs `body` for each lane of each row.
  Statement ForEachLane(int64_t lanes, Block body, LoopKind over_rows = LoopKind::kUnrolled) const {
    const For vector{LoopKind::kVector, lane_.name(), lanes, std::move(body)};
    return tile_.rows == 1 ? vector : For{over_rows, row_.name(), tile_.rows, {vector}};
  }

  // Copies a whole tile. `from` and `into` are loads, in terms of the row and the lane.
  Statement Copy(const Expr& from, const Expr& into) const {
    return ForEachLane(tile_.columns, {Store{into.name(), into.operand(0), from}});
  }

  Expr PartialSum() const {
    return Simplify(tile_.partial_sum(row_, lane_), RangesWith(tile_.columns));
  }

  // Allocates a tile of accumulators, initialised to the reduction's identity. Returns a load of
  // the one at the current row and lane.
  Expr AllocateRegisters(const std::string& name, const Operation& reduce, int64_t lanes) {
    const Expr identity = Identity(reduce.reduction->combiner, reduce.dtype);
    code_.emplace_back(Allocate{Memory::kRegisters, {name, reduce.dtype, tile_.rows * lanes}});
    code_.push_back(ForEachLane(lanes, {Store{name, Slot(lanes), identity}}));
    return Expr::Load(name, reduce.dtype, {Slot(lanes)});
  }

  static Store Update(const Operation& reduce, const Expr& sum, const Expr& term) {
    return {sum.name(), sum.operand(0), Combine(reduce.reduction->combiner, sum, term)};
  }

  // Stores `update(terms)` in `place`, in each of `lanes` lanes. `terms` is in the variables of the
  // reduction's own axes, and may also mention variables that `loads` binds to loads of flat
  // buffers.
  Result<Statement> UpdateLanes(const Inliner::Accumulator& accumulator,
                                const ReductionDomain& domain, const Expr& place, int64_t lanes,
                                const Expr& terms, const Bindings& loads,
                                const std::function<Expr(const Expr&)>& update) const {
    const Ranges ranges = domain.Inside(RangesWith(lanes));
    std::vector<Expr> at = accumulator.at;
    at.append_range(domain.over);
    Inliner inliner(stages_, ranges);
    Expr value = inliner.Part(accumulator.stage, terms, at);
    if (!inliner.accumulators.empty())
      return Fail("registers cannot hold a reduction within another");
    if (!loads.empty()) value = Simplify(Substitute(value, loads), ranges);
    inliner.lets.emplace_back(StoreInto(place, update(value)));
    return ForEachLane(lanes, std::move(inliner.lets));
  }

  Result<Statement> AddTerms(const Inliner::Accumulator& accumulator, const ReductionDomain& domain,
                             const Expr& sum, int64_t lanes, const Expr& terms,
                             const Bindings& loads = {}) const {
    return UpdateLanes(accumulator, domain, sum, lanes, terms, loads, [&](const Expr& value) {
      return Update(stages_[accumulator.stage], sum, value).value;
    });
  }

  // Returns the terms of one step: the reduction's body, or else one dot product of this kind.
  static Expr TermsOfStep(const Operation& reduce, const ReductionDomain& domain, ExprKind dot) {
    const int64_t count = domain.terms_per_step;
    if (count == 1) return *reduce.body;
    const MatrixProduct product = AsMatrixProduct(reduce).value();
    return Dot(ConsecutiveTerms(reduce, product.left, count),
               ConsecutiveTerms(reduce, product.right, count), dot);
  }

  Result<Statement> Step(const Inliner::Accumulator& accumulator, const ReductionDomain& domain,
                         const Expr& sum, int64_t lanes, ExprKind dot = ExprKind::kDot) const {
    return AddTerms(accumulator, domain, sum, lanes,
                    TermsOfStep(stages_[accumulator.stage], domain, dot));
  }

  // Where a term holds a long dot product, the whole tile goes through that a word at a time. Its
  // rows then share each word of codes, and its columns each word of the left factor.
  Result<Block> StepOfTile(const Inliner::Accumulator& accumulator, const ReductionDomain& domain,
                           const Expr& sum) const {
    const Expr& term = *stages_[accumulator.stage].body;
    const std::optional<Expr> dot = DotIn(term);
    if (!dot || tile_.rows == 1)
      return Block{GRANARY_TRY(Step(accumulator, domain, sum, tile_.columns))};

    const Expr place = Expr::Load(sum.name() + "_dot", DType::kI32, {Slot(tile_.columns)});
    const Expr so_far = Expr::Variable("dot_so_far", DType::kI32);
    const Bindings loads = {{so_far.name(), place}};
    Block code{
        Allocate{Memory::kRegisters, {place.name(), DType::kI32, tile_.rows * tile_.columns}}};
    const std::span<const Expr> factors = std::span(dot->operands()).subspan(1);
    const size_t word = 2 * DotLength(factors.front().dtype());
    for (size_t first = 0; first < factors.size(); first += word) {
      std::vector<Expr> operands = {first == 0 ? dot->operand(0) : so_far};
      operands.append_range(factors.subspan(first, std::min(word, factors.size() - first)));
      code.push_back(
          GRANARY_TRY(UpdateLanes(accumulator, domain, place, tile_.columns,
                                  Expr::Make(dot->kind(), operands), loads, std::identity())));
    }
    const Expr rest = Rewrite(term, [&](const Expr& part) { return part == *dot ? so_far : part; });
    code.push_back(GRANARY_TRY(AddTerms(accumulator, domain, sum, tile_.columns, rest, loads)));
    return code;
  }

  Result<Statement> DecodedStep(const Inliner::Accumulator& accumulator, const PanelSlice& slice,
                                const Expr& sum) const {
    const ReductionDomain& domain = slice.domain();
    const Operation& reduce = stages_[accumulator.stage];
    const MatrixProduct product = AsMatrixProduct(reduce).value();
    std::vector<Expr> right;
    Bindings loads;
    for (int64_t term = 0; term < domain.terms_per_step; ++term) {
      right.push_back(Expr::Variable(Format("decoded{}", term), product.right.dtype()));
      loads[right.back().name()] = slice.Element(lane_, term);
    }
    const Expr terms =
        right.size() > 1 ? Dot(ConsecutiveTerms(reduce, product.left, domain.terms_per_step), right)
                         : Rewrite(*reduce.body, [&](const Expr& x) {
                             return x == product.right ? right[0] : x;
                           });
    return AddTerms(accumulator, domain, sum, tile_.columns, terms, loads);
  }

  Block Loops(const std::vector<Axis>& axes, size_t unrolled, Block body) const {
    for (size_t i = axes.size(); i-- > 0;) {
      if (axes[i].extent == 1) continue;
      const bool unrolls = i + unrolled >= axes.size() && axes[i].extent.AsInteger();
      const LoopKind kind = unrolls ? LoopKind::kUnrolled : LoopKind::kSerial;
      if (SplitsWindowRows() && i + unrolled + 1 == axes.size()) {
        Ranges ranges = tile_.ranges;
        for (size_t outer = 0; outer <= i; ++outer)
          ranges.DeclareCounter(axes[outer].name, axes[outer].extent);
        body = SplitInterior(std::move(body), ranges);
      }
      body = {For{kind, axes[i].name, axes[i].extent, std::move(body)}};
    }
    return body;
  }

  // A load of one accumulator, and how many lanes each row of them has.
  struct RunningSum {
    Expr sum;
    int64_t lanes;
  };

  // Like Loops, but with blocked summation if `sums` need it. One run of `body` adds to each of
  // them `additions` times.
  Block SummingLoops(const Operation& reduce, std::vector<Axis> axes, size_t unrolled, Block body,
                     const std::vector<RunningSum>& sums, int64_t additions = 1) const {
    if (axes.empty()) return body;
    // Find the axis to cut: the outermost one whose inner axes together fit in one block.
    size_t cut = axes.size() - 1;
    const auto steps = [&](size_t axis) { return MaxTripCount(axes[axis].extent, tile_.ranges); };
    while (cut > 0 && steps(cut) <= kMaxRunningAdditions / additions) additions *= steps(cut--);
    int64_t repeats = 1;
    for (size_t axis = 0; axis < cut; ++axis)
      repeats = std::min(repeats, kMaxElements / steps(axis)) * steps(axis);
    const auto blocks =
        ChooseSumBlocks(reduce.reduction->combiner, reduce.dtype, steps(cut), additions, repeats);
    if (!blocks) return Loops(axes, unrolled, std::move(body));

    const Axis whole = axes[cut];
    const Axis block{whole.name + "_block",
                     Simplify(CeilDiv(whole.extent, blocks->steps), tile_.ranges)};
    const Expr first = Expr::Variable(block.name) * blocks->steps;
    Ranges ranges = tile_.ranges;
    ranges.DeclareCounter(block.name, block.extent);
    For within{LoopKind::kSerial, whole.name + "_in_block",
               Simplify(Min(blocks->steps, whole.extent - first), ranges)};
    within.body = {Let{whole.name, first + Expr::Variable(within.variable)}};
    within.body.append_range(Loops({axes.begin() + static_cast<int64_t>(cut) + 1, axes.end()},
                                   unrolled, std::move(body)));
    For over_blocks{LoopKind::kSerial, block.name, block.extent, {std::move(within)}};

    Block code;
    Block finish;
    for (const auto& [sum, lanes] : sums) {
      const BlockedSum blocked(sum, blocks->total_type, whole.name);
      code.emplace_back(blocked.AllocateTotals(tile_.rows * lanes));
      code.push_back(ForEachLane(lanes, {blocked.ClearTotal()}));
      over_blocks.body.push_back(ForEachLane(lanes, blocked.EndBlock()));
      finish.push_back(ForEachLane(lanes, {blocked.Finish()}));
    }
    axes.resize(cut);
    code.append_range(Loops(axes, 0, {std::move(over_blocks)}));
    code.append_range(std::move(finish));
    return code;
  }

  Status Reduce(const Inliner::Accumulator& accumulator, const std::string& registers) {
    if (std::ranges::any_of(accumulator.at, IsIndirect))
      return Fail("registers cannot hold a reduction that is gathered from");
    const Operation& reduce = stages_[accumulator.stage];
    const std::vector<Axis>& axes = reduce.reduction->axes;
    const Expr sum = AllocateRegisters(registers, reduce, tile_.columns);
    reduction_rank_ = axes.size();
    if (Volume(axes) == 0) return {};
    if (tiling_.reduction_lanes > 1 && !axes.empty()) return ReduceAlongLanes(accumulator, sum);

    if (tiling_.preparation != Preparation::kNone) {
      GRANARY_TRY(ReducePrepared(accumulator, sum));
    } else {
      const ReductionDomain domain =
          ReductionDomain::OfKBlock(reduce, tiling_, tile_.k_block, tile_.ranges)
              .InGroups(reduce, tiling_);
      Block step = PrefetchesOfStep(accumulator, domain);
      step.append_range(GRANARY_TRY(StepOfTile(accumulator, domain, sum)));
      code_.append_range(SummingLoops(reduce, domain.loops, domain.unrolled, std::move(step),
                                      {{sum, tile_.columns}}));
    }
    // Each K block starts from the identity and adds the partial sum last, which also makes it a
    // block in the sense of blocked summation.
    if (tiling_.k_blocks > 1) {
      code_.emplace_back(If{Less(0, tile_.k_block),
                            {ForEachLane(tile_.columns, {Update(reduce, sum, PartialSum())})}});
    }
    return {};
  }

  Status ReducePrepared(const Inliner::Accumulator& accumulator, const Expr& sum) {
    const PanelSlice slice(stages_, accumulator, tile_, tiling_);
    const ReductionDomain& domain = slice.domain();
    const auto loops = [&](const Statement& step) {
      return SummingLoops(stages_[accumulator.stage], domain.loops, domain.unrolled, {step},
                          {{sum, tile_.columns}});
    };
    if (tiling_.prefetches_panels) code_.append_range(slice.PrefetchNext());
    if (tiling_.preparation == Preparation::kDecode) {
      code_.append_range(loops(GRANARY_TRY(DecodedStep(accumulator, slice, sum))));
      return {};
    }
    const Statement plain = GRANARY_TRY(Step(accumulator, domain, sum, tile_.columns));
    const Statement bounded =
        GRANARY_TRY(Step(accumulator, domain, sum, tile_.columns, ExprKind::kBoundedDot));
    code_.append_range(
        loops(If{Expr::Make(ExprKind::kNot, {slice.MayOverflow()}), {bounded}, {plain}}));
    return {};
  }

  // Computes a reduction that is read in a branch, whose guard is expected to be rarely true. One
  // test covers the whole tile. If it passes, a scalar loop computes the elements that need it.
  Status ReduceWhereGuarded(const Inliner::Accumulator& accumulator, const Block& lets) {
    const Operation& reduce = stages_[accumulator.stage];
    const int64_t count = tile_.rows * tile_.columns;
    const Expr sum = AllocateRegisters(accumulator.buffer, reduce, tile_.columns);
    const auto name = [&](const char* what) { return accumulator.buffer + what; };
    const auto with_guard = [&](const Expr& place, const Expr& value) {
      Block code(lets.begin(), lets.begin() + static_cast<int64_t>(accumulator.guard_lets));
      code.emplace_back(StoreInto(place, value));
      return ForEachLane(tile_.columns, std::move(code));
    };
    const Expr any = Expr::Load(name("_any"), DType::kBool, {0});
    code_.emplace_back(Allocate{Memory::kRegisters, {any.name(), DType::kBool, 1}});
    code_.emplace_back(StoreInto(any, Expr::Number(DType::kBool, 0)));
    code_.push_back(with_guard(any, Or(any, *accumulator.guard)));

    const Expr slot = Expr::Variable(name("_slot"));
    const Expr needed = Expr::Load(name("_needed"), DType::kBool, {Slot(tile_.columns)});
    const Expr result = Expr::Load(name("_results"), reduce.dtype, {Slot(tile_.columns)});
    Block one = GRANARY_TRY(ReduceOne(accumulator, slot, name("_one")));
    one.emplace_back(Store{result.name(), slot, Expr::Load(name("_one"), reduce.dtype, {0})});
    code_.emplace_back(If{any,
                          {Allocate{Memory::kThreadScratch, {needed.name(), DType::kBool, count}},
                           Allocate{Memory::kThreadScratch, {result.name(), reduce.dtype, count}},
                           with_guard(needed, *accumulator.guard), Copy(sum, result),
                           For{LoopKind::kSerial,
                               slot.name(),
                               count,
                               {If{needed.WithOperands({slot}), std::move(one)}}},
                           Copy(result, sum)}});
    return {};
  }

  // Computes the element in one slot of the tile, as a 1 x 1 tile vectorised along its terms.
  Result<Block> ReduceOne(Inliner::Accumulator accumulator, const Expr& slot,
                          const std::string& registers) const {
    Tile one{.stage = tile_.stage, .rows = 1, .columns = 1, .ranges = tile_.ranges};
    one.ranges.DeclareCounter(slot.name(), tile_.rows * tile_.columns);
    const Bindings place{{row_.name(), FloorDiv(slot, tile_.columns)},
                         {lane_.name(), FloorMod(slot, tile_.columns)}};
    for (Expr& index : accumulator.at) index = Substitute(index, place);
    const Tiling along_lanes{.reduction_lanes = kGuardedLanes};
    TileBuilder builder(stages_, one, along_lanes);
    GRANARY_TRY(builder.Reduce(accumulator, registers));
    return std::move(builder.code_);
  }

  // Vectorises along the last reduction axis, with a partial result in each lane. The tail that
  // fills no whole vector goes straight into `sum`.
  Status ReduceAlongLanes(const Inliner::Accumulator& accumulator, const Expr& sum) {
    const Operation& reduce = stages_[accumulator.stage];
    std::vector<Axis> axes = reduce.reduction->axes;
    std::vector<Expr> over = Variables(axes);
    const Axis last = axes.back();
    const int64_t lanes = std::min(tiling_.reduction_lanes, Volume({last}));
    const Expr partial = AllocateRegisters(sum.name() + "_lanes", reduce, lanes);

    axes.back().extent = Simplify(FloorDiv(last.extent, lanes));
    over.back() = over.back() * lanes + lane_;
    Block body = SummingLoops(reduce, {axes.back()}, 0,
                              {GRANARY_TRY(Step(accumulator, {axes, over}, partial, lanes))},
                              {{partial, lanes}});
    const int64_t additions = MaxTripCount(axes.back().extent, tile_.ranges);
    const Expr done = axes.back().extent * lanes;
    const Expr rest = axes.back().extent = Simplify(FloorMod(last.extent, lanes));
    if (!rest.AsInteger()) {
      over.back() = done + Expr::Variable(last.name);
      body.append_range(
          Loops({axes.back()}, 0, {GRANARY_TRY(Step(accumulator, {axes, over}, sum, 1))}));
    } else if (rest != 0) {
      over.back() = done + lane_;
      body.push_back(GRANARY_TRY(Step(accumulator, {axes, over}, sum, rest.value().integer)));
    }
    axes.pop_back();
    code_.append_range(
        SummingLoops(reduce, axes, 0, std::move(body), {{partial, lanes}, {sum, 1}}, additions));
    code_.push_back(ForEachLane(lanes, {Update(reduce, sum, partial)}));
    return {};
  }

  Block PrefetchesOfStep(const Inliner::Accumulator& accumulator,
                         const ReductionDomain& domain) const {
    std::vector<Expr> at = accumulator.at;
    at.append_range(domain.over);
    if (tiling_.prefetches_panels) {
      for (Expr& index : at) index = Substitute(index, {{row_.name(), 0}, {lane_.name(), 0}});
      return PrefetchNextSlice(stages_, {accumulator.stage, at, domain.loops, tile_.ranges},
                               domain.terms_per_step, tile_.index_in_block, tile_.tiles_in_block);
    }
    if (tiling_.prefetches_streams) {
      for (Expr& index : at) index = Substitute(index, {{row_.name(), 0}});
      const Ranges ranges = domain.Inside(RangesWith(tile_.columns));
      Inliner inliner(stages_, ranges);
      const Expr terms = inliner.Part(
          accumulator.stage, TermsOfStep(stages_[accumulator.stage], domain, ExprKind::kDot), at);
      if (!inliner.accumulators.empty()) return {};
      std::vector<Expr> loads;
      for (const Expr& each : ExpressionsOf(inliner, terms)) loads.append_range(LoadsIn(each));
      std::erase_if(loads, [&](const Expr& load) { return !ranges.Of(load.operand(0)); });
      return PrefetchStreams(stages_, loads, lane_, tile_.columns, ranges);
    }
    if (!tiling_.prefetches_terms || domain.over.empty()) return {};
    at.back() = at.back() + kPrefetchDistance;
    Inliner ahead(stages_, RangesWith(tile_.columns));
    ahead.Body(accumulator.stage, at);
    return PrefetchRows(LoadsOfParameters(ahead.lets));
  }

  // The rows of a tile are far apart in the result, and in an operand such as a residual. Their
  // cache misses are hidden behind the last block of the reduction.
  void PrefetchEpilogue(const Block& lets, const Expr& position) {
    const Operation& stage = stages_[tile_.stage];
    std::vector<Expr> accesses = LoadsOfParameters(lets);
    std::erase_if(accesses, [&](const Expr& load) { return !Mentions(load, row_.name()); });
    if (tile_.stage == stages_.Result())
      accesses.push_back(Expr::Load(stage.name, stage.dtype, {position}));
    Block prefetches = PrefetchRows(accesses);
    if (tiling_.k_blocks > 1)
      prefetches = {If{Equal(tile_.k_block, tiling_.k_blocks - 1), std::move(prefetches)}};
    code_.append_range(std::move(prefetches));
  }

  // Returns those of the lets' values that are loads of parameters, and depend on no other let.
  std::vector<Expr> LoadsOfParameters(const Block& lets) const {
    std::vector<Expr> loads;
    for (const Statement& statement : lets) {
      const Expr& value = std::get<Let>(statement).value;
      const auto is_read = [&](const Operation& each) {
        return each.IsPlaceholder() && each.name == value.name();
      };
      const auto is_used = [&](const Statement& let) {
        return Mentions(value, std::get<Let>(let).name);
      };
      if (value.kind() == ExprKind::kLoad &&
          std::ranges::any_of(stages_.program.operations, is_read) &&
          std::ranges::none_of(lets, is_used)) {
        loads.push_back(value);
      }
    }
    return loads;
  }

  Block PrefetchRows(const std::vector<Expr>& accesses) const {
    Block lines;
    for (const Expr& access : accesses)
      lines.append_range(PrefetchLines(access, lane_, tile_.columns, RangesWith(tile_.columns)));
    if (tile_.rows == 1 || lines.empty()) return lines;
    return {For{LoopKind::kUnrolled, row_.name(), tile_.rows, std::move(lines)}};
  }

  const Stages& stages_;
  const Tile& tile_;
  const Tiling& tiling_;
  const Expr row_ = Expr::Variable("row");
  const Expr lane_ = Expr::Variable("lane");
  size_t reduction_rank_ = 0;
  Block code_;
};

}  // namespace

Block PrepareSlice(const Stages& stages, const Tile& tile, const Tiling& tiling) {
  const Expr lane = Expr::Variable("lane");
  Ranges ranges = tile.ranges;
  ranges.DeclareCounter(lane.name(), tile.columns);
  Inliner epilogue(stages, ranges);
  epilogue.Element(tile.stage, tile.at(0, lane));
  return PanelSlice(stages, epilogue.accumulators.front(), tile, tiling).Prepare();
}

Result<Block> BuildTile(const Stages& stages, const Tile& tile, const Tiling& tiling) {
  return TileBuilder(stages, tile, tiling).Run();
}

}  // namespace granary
