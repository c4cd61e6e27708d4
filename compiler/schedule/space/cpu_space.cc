#include "compiler/schedule/space/cpu_space.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <set>
#include <utility>

#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/nest.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/cpu/cpu_rule.h"
#include "compiler/schedule/cpu/register_tile.h"
#include "compiler/schedule/cpu/tiling_rule.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

// These bound the size of the code, and with it the time that a candidate takes to compile.
constexpr int64_t kMaxRows = 16;
constexpr int64_t kMaxUnrolledTerms = 512;       // In vectors.
constexpr int64_t kMaxUnrolledOperations = 768;  // In an epilogue, also in vectors.

constexpr int64_t kMinKBlockTerms = 40;
constexpr int64_t kAllTiles = 0;
constexpr int64_t kMaxSymbolicBlock = 4096;
constexpr int64_t kMaxRecordedBlock = int64_t{1} << 22;  // No rule chooses more.

// The search space of one nest. The rules decide whether it is a matrix product, or is vectorised
// along its reduction or along its columns.
class NestSpace {
 public:
  NestSpace(const Stages& stages, size_t stage, const Tiling& by_rule, const Target& target)
      : stage_(stage),
        name_(stages[stage].name),
        probe_(ProbeNest(stages, stage)),
        by_rule_(by_rule),
        target_(target),
        lanes_(target.vector_bytes / std::max<int64_t>(ByteSize(stages[stage].dtype), 4)),
        is_outermost_(stages.schedule.stages[stage].placement == Placement::kRoot),
        product_(ChooseTiling(stages, stage, target).product) {
    if (!product_) return;
    const auto& operations = stages.program.operations;
    for (const auto& [parameter, interleave] : product_->interleaves) {
      interleaves_[std::ranges::count_if(operations.begin(), operations.begin() + parameter,
                                         &Operation::IsPlaceholder)] = interleave;
    }
  }

  void Walk(const Chooser& chooser, Schedule& schedule) const {
    const StageKnobs knobs{chooser, name_};
    Tiling& tiling = schedule.stages[stage_].tiling;
    if (product_) {
      TileProduct(knobs, tiling);
    } else if (by_rule_.reduction_lanes > 1) {
      tiling.reduction_lanes = knobs.Choose(
          "lanes", OptionsUpTo(Volume({probe_.reduction_axes.back()}), Vectors({1, 2, 4, 8})),
          by_rule_.reduction_lanes);
    } else if (!by_rule_.column_axes.empty()) {
      TileAlongColumns(knobs, tiling);
    }
    if (is_outermost_ && !probe_.free.empty())
      tiling.is_parallel = knobs.Flag("parallel", by_rule_.is_parallel);
    for (const auto& [parameter, interleave] : interleaves_)
      schedule.variant.panels[parameter] = {tiling.columns, interleave};
  }

 private:
  std::vector<int64_t> Vectors(std::vector<int64_t> counts) const {
    for (int64_t& count : counts) count *= lanes_;
    return counts;
  }

  bool IsStatic(const std::vector<size_t>& axes) const {
    return StaticExtents(Extents(Pick<Axis>(probe_.axes, axes))).has_value();
  }

  // Chooses how many of the last axes are fused. Fusing fewer gives more tails, but their indices
  // need no division.
  static void KeepLastAxes(const StageKnobs& knobs, std::string_view what,
                           std::vector<size_t>& axes) {
    if (axes.empty()) return;
    const int64_t all = std::ssize(axes);
    axes.erase(axes.begin(), axes.end() - knobs.Choose(what, IntegersBetween(1, all), all));
  }

  void TileProduct(const StageKnobs& knobs, Tiling& tiling) const {
    KeepLastAxes(knobs, "row_axes", tiling.row_axes);
    tiling.columns = knobs.Choose("columns",
                                  TileWidths(probe_.Length(tiling.column_axes),
                                             product_->group_width, product_->types, target_),
                                  by_rule_.columns);
    tiling.prefetches_epilogue = knobs.Flag("prefetch_epilogue", by_rule_.prefetches_epilogue);
    const Expr are_few = HasFewRows(probe_.axes, tiling);
    if (are_few.AsInteger() == 0) {
      TileRows(knobs, tiling);
      return;
    }
    tiling.few_rows_widening =
        knobs.When(are_few).Choose("streams", {1, 2, 3, 4}, by_rule_.few_rows_widening);
    TileRows(knobs.When(Select(are_few, 0, 1)), tiling);
  }

  // Chooses what only a product's version for many rows has.
  void TileRows(const StageKnobs& knobs, Tiling& tiling) const {
    const int64_t most_rows = std::min({probe_.Length(tiling.row_axes), kMaxRows,
                                        MaxTileRows(tiling.columns, product_->types, target_)});
    tiling.rows = knobs.Choose("rows", IntegersBetween(1, most_rows), by_rule_.rows);
    if (product_->preparation != Preparation::kNone) {
      const bool prepares =
          knobs.Choose("prepare", {0, 1}, by_rule_.preparation != Preparation::kNone,
                       /*most_recorded=*/0, /*if_unrecorded=*/0) == 1;
      tiling.preparation = prepares ? product_->preparation : Preparation::kNone;
    }
    ChooseLoops(knobs, tiling);
    const bool decodes_in_registers =
        product_->preparation == Preparation::kDecode && tiling.preparation == Preparation::kNone;
    const bool streams_panels = !decodes_in_registers && product_->types.products_per_term == 1;
    tiling.prefetches_panels =
        streams_panels &&
        (interleaves_.empty() ? by_rule_.prefetches_panels
                              : knobs.Flag("prefetch", by_rule_.prefetches_panels));

    const std::vector<Axis>& terms = probe_.reduction_axes;
    if (!probe_.has_one_accumulator || !StaticExtents(Extents(terms)) || Volume(terms) < 2) return;
    const auto first =
        std::ranges::find_if(terms, [](const Axis& axis) { return axis.extent != 1; });
    const int64_t most = std::min(Volume({*first}), CeilQuotient(Volume(terms), kMinKBlockTerms));
    std::vector<int64_t> k_blocks = OptionsUpTo(most, {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64});
    if (by_rule_.k_blocks > k_blocks.back()) k_blocks.push_back(by_rule_.k_blocks);
    // Tuning records know this knob as "passes".
    tiling.k_blocks = knobs.Choose("passes", k_blocks, by_rule_.k_blocks, /*most_recorded=*/most);
  }

  void TileAlongColumns(const StageKnobs& knobs, Tiling& tiling) const {
    KeepLastAxes(knobs, "column_axes", tiling.column_axes);
    const int64_t rule_vectors = by_rule_.rows * CeilQuotient(by_rule_.columns, lanes_);
    const int64_t most_vectors = std::max(
        rule_vectors,
        std::min(target_.vector_registers, kMaxUnrolledOperations / (probe_.epilogue_size + 1)));
    std::set<int64_t> widths;
    for (const int64_t width : Vectors(OptionsUpTo(most_vectors, {1, 2, 3, 4, 6, 8})))
      widths.insert(std::min(width, probe_.Length(tiling.column_axes)));
    tiling.columns = knobs.Choose("columns", {std::from_range, widths}, by_rule_.columns);

    const auto first = std::ranges::find(probe_.free, tiling.column_axes.front());
    if (first != probe_.free.begin()) {
      // In a transpose, the rule's rows run along the operand's last axis and not the result's
      // next.
      const bool can_cross = !by_rule_.row_axes.empty() && by_rule_.row_axes.front() < first[-1] &&
                             tiling.column_axes == by_rule_.column_axes;
      if (!can_cross ||
          knobs.Choose("across", {0, 1}, 1, /*most_recorded=*/0, /*if_unrecorded=*/0) == 0)
        tiling.row_axes = {first[-1]};
    }
    const int64_t most_rows = std::min({probe_.Length(tiling.row_axes), kMaxRows,
                                        most_vectors / CeilQuotient(tiling.columns, lanes_)});
    tiling.rows = knobs.Choose("rows", IntegersBetween(1, most_rows), by_rule_.rows);
    ChooseLoops(knobs, tiling);
    if (tiling.rows == 1 && tiling.row_block == 1) tiling.row_axes.clear();
    if (!probe_.has_one_accumulator) return;
    if (probe_.reduction_axes.size() > 1) {
      tiling.splits_interior = knobs.Flag("interior", by_rule_.splits_interior);
    } else {
      tiling.prefetches_terms = knobs.Flag("prefetch_terms", by_rule_.prefetches_terms);
    }
  }

  // Chooses the cache blocks around a tile, and the unrolling within it.
  void ChooseLoops(const StageKnobs& knobs, Tiling& tiling) const {
    tiling.row_block =
        ChooseBlock(knobs, "row_block", tiling.row_axes, tiling.rows, by_rule_.row_block);
    if (tiling.preparation == Preparation::kNone) {
      tiling.column_block = ChooseBlock(knobs, "column_block", tiling.column_axes, tiling.columns,
                                        by_rule_.column_block);
    }
    if (!probe_.accumulator) return;
    const int64_t vectors = tiling.rows * CeilQuotient(tiling.columns, lanes_);
    const int64_t term_size = vectors * (product_ ? product_->types.products_per_term : 1);
    tiling.unrolled_reduction_axes = knobs.Choose(
        "unrolled_axes",
        IntegersBetween(0, InnerAxesWithin(probe_.reduction_axes, kMaxUnrolledTerms / term_size)),
        by_rule_.unrolled_reduction_axes);
    if (tiling.rows == 1) return;
    const bool must_loop = vectors * probe_.epilogue_size > kMaxUnrolledOperations;
    tiling.loops_epilogue = must_loop || knobs.Flag("loop_epilogue", by_rule_.loops_epilogue);
  }

  int64_t ChooseBlock(const StageKnobs& knobs, std::string_view what,
                      const std::vector<size_t>& axes, int64_t tile, int64_t by_rule) const {
    std::set<int64_t> sizes{1};
    if (!IsStatic(axes)) {
      for (int64_t size = 2; size <= kMaxSymbolicBlock; size *= 2) sizes.insert(size);
      sizes.insert(by_rule);
      return knobs.Choose(what, {std::from_range, sizes}, by_rule, kMaxRecordedBlock);
    }
    // Blocks of these sizes come out nearly equal.
    const int64_t tiles = CeilQuotient(probe_.Length(axes), tile);
    if (tiles == 1) return 1;
    for (int64_t parts = 2; parts < tiles; parts += parts < 4 ? 1 : parts < 8 ? 2 : parts)
      sizes.insert(CeilQuotient(tiles, parts));
    if (by_rule < tiles) sizes.insert(by_rule);
    std::vector<int64_t> options(std::from_range, sizes);
    options.push_back(kAllTiles);
    const int64_t size = knobs.Choose(what, options, by_rule < tiles ? by_rule : kAllTiles, tiles);
    return size == kAllTiles ? tiles : size;
  }

  size_t stage_;
  std::string name_;
  NestProbe probe_;
  Tiling by_rule_;
  Target target_;
  int64_t lanes_;
  bool is_outermost_;
  std::optional<ProductFacts> product_;
  std::map<size_t, int64_t> interleaves_;  // Those of the facts, by the parameter's number.
};

// The search space of a stage that holds attention.
class AttentionSpace {
 public:
  AttentionSpace(const Stages& stages, size_t stage, const Target& target)
      : stage_(stage), name_(stages[stage].name), registers_(target.vector_registers) {}

  void Walk(const Chooser& chooser, Schedule& schedule) const {
    const StageKnobs knobs{chooser, name_};
    AttentionTiling& tiling = schedule.attention;
    tiling.vectors = knobs.Choose("tile_vectors", {1, 2, 3, 4}, tiling.vectors);
    // A row of the right factor and one element of the left need registers too.
    const int64_t most_rows = std::min(((registers_ - 1) / tiling.vectors) - 1, kMaxRows);
    tiling.rows = knobs.Choose("tile_rows", IntegersBetween(2, most_rows), tiling.rows);
    tiling.row_block = knobs.Choose("query_block", {8, 16, 32, 64, 128}, tiling.row_block);
    tiling.block_keys = knobs.Choose("key_block", {64, 128, 192, 256, 384}, tiling.block_keys);
    bool& is_parallel = schedule.stages[stage_].tiling.is_parallel;
    is_parallel = knobs.Flag("parallel", is_parallel);
  }

 private:
  size_t stage_;
  std::string name_;
  int64_t registers_;
};

// The tilings of all nests, once the stages are placed.
class TilingSpace {
 public:
  TilingSpace(const TensorProgram& program, Schedule by_rule, const Target& target)
      : by_rule_(std::move(by_rule)) {
    // Probes read strides, so no parameter is packed yet.
    by_rule_.variant = {std::vector<Panels>(program.ParameterCount())};
    const Stages stages(program, by_rule_);
    for (size_t stage = 0; stage < by_rule_.stages.size(); ++stage) {
      const auto& [placement, tiling] = by_rule_.stages[stage];
      if (!HasNest(placement) || Volume(stages[stage].axes) == 0) continue;
      if (HoldsAttention(stages, stage)) {
        attention_.emplace(stages, stage, target);
      } else {
        nests_.emplace_back(stages, stage, tiling, target);
      }
    }
  }

  Schedule Walk(const Chooser& chooser) const {
    Schedule schedule = by_rule_;
    for (const NestSpace& nest : nests_) nest.Walk(chooser, schedule);
    if (attention_) attention_->Walk(chooser, schedule);
    return schedule;
  }

 private:
  Schedule by_rule_;
  std::vector<NestSpace> nests_;
  std::optional<AttentionSpace> attention_;
};

class KernelSpace {
 public:
  KernelSpace(TensorProgram program, const Target& target)
      : program_(std::move(program)), target_(target) {}

  Schedule Walk(const Chooser& chooser) {
    const auto stores = [&](size_t stage, bool by_rule) {
      return StageKnobs{chooser, program_.operations[stage].name}.Flag("store", by_rule);
    };
    const auto outer_axes = [&](int64_t most) {
      const StageKnobs knobs{chooser, program_[program_.results.front()].name};
      return knobs.Choose("outer_axes", IntegersBetween(0, most), most);
    };
    return TilingsOf(PlaceForCpu(program_, {stores, outer_axes})).Walk(chooser);
  }

 private:
  // Probing the nests takes far longer than a walk, so it is done once for each placement.
  const TilingSpace& TilingsOf(const Schedule& placed) {
    const Key key{
        {std::from_range, std::views::transform(placed.stages, &StageSchedule::placement)},
        placed.outer_axes};
    const std::lock_guard lock(mutex_);
    if (!tilings_.contains(key))
      tilings_.try_emplace(key, program_, Must(TileForCpu(program_, placed, {}, target_)), target_);
    return tilings_.at(key);
  }

  using Key = std::pair<std::vector<Placement>, std::vector<size_t>>;

  TensorProgram program_;
  Target target_;
  std::mutex mutex_;
  std::map<Key, TilingSpace> tilings_;
};

}  // namespace

Result<std::function<Schedule(const Chooser&)>> CpuWalk(const TensorProgram& program,
                                                        const Target& target) {
  const Schedule by_rule = GRANARY_TRY(
      CpuRuleSchedule(program, {std::vector<Panels>(program.ParameterCount())}, target));
  if (HasHybrid(program)) return [by_rule](const Chooser&) { return Schedule(by_rule); };
  return std::bind_front(&KernelSpace::Walk, std::make_shared<KernelSpace>(program, target));
}

}  // namespace granary
