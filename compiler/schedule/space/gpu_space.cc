#include "compiler/schedule/space/gpu_space.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gpu_rule.h"
#include "compiler/schedule/gpu/shared_tile.h"
#include "compiler/schedule/gpu/team_rule.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

constexpr int64_t kMaxWarps = 8;
// With more blocks than this for each multiprocessor, split-K only adds partial sums to store.
constexpr int64_t kMaxSplitBlocks = 8;

// Chooses one stage's part of a schedule.
using StageWalk = std::function<void(const StageKnobs&, Binding&, Tiling&)>;

StageWalk WalkOf(const Stages&, size_t, const ThreadPerTile& by_rule, const Target&) {
  return [by_rule](const StageKnobs& knobs, Binding& binding, Tiling& tiling) {
    binding = ThreadPerTile{knobs.Choose("threads", {64, 128, 256, 512}, by_rule.threads)};
    tiling.columns = knobs.Choose("columns", {1, 2, 4}, tiling.columns);
  };
}

// Returns a walk that chooses between `walk` and one thread for each tile. A record that does not
// say which stands for the latter.
StageWalk OrThreadPerTile(std::string_view name, StageWalk walk, StageWalk per_tile) {
  return [name, walk = std::move(walk), per_tile = std::move(per_tile)](
             const StageKnobs& knobs, Binding& binding, Tiling& tiling) {
    (knobs.Choose(name, {0, 1}, 1, 0, 0) == 1 ? walk : per_tile)(knobs, binding, tiling);
  };
}

StageWalk WalkOf(const Stages& stages, size_t stage, const TiledTranspose&, const Target& target) {
  return OrThreadPerTile(
      "transposes",
      [](const StageKnobs&, Binding& binding, Tiling&) { binding = TiledTranspose{}; },
      WalkOf(stages, stage, ThreadPerTile{}, target));
}

StageWalk WalkOf(const Stages& stages, size_t stage, const CrossThreadReduction& by_rule,
                 const Target& target) {
  const auto walk = [by_rule](const StageKnobs& knobs, Binding& binding, Tiling&) {
    CrossThreadReduction teams = by_rule;
    teams.team = knobs.Choose("team", {2, 4, 8, 16, 32, 64, 128, 256, 512}, by_rule.team);
    if (teams.team <= kWarpSize) {
      teams.threads = knobs.Choose("threads", {64, 128, 256}, by_rule.threads);
    } else {
      teams.threads = teams.is_strided ? std::max(teams.team, by_rule.threads) : teams.team;
    }
    binding = teams;
  };
  if (!stages.PlacedAt(Placement::kThread).empty() || NeedsTeams(stages, stage)) return walk;
  return OrThreadPerTile("teams", walk, WalkOf(stages, stage, ThreadPerTile{}, target));
}

// Returns an upper bound on the shared memory of one pipeline slot, for either orientation of the
// factors.
int64_t SlotBytes(DType dtype, const BlockTile& tile, int64_t depth) {
  int64_t elements = 0;
  for (const int64_t lines : {tile.rows, tile.columns}) {
    const SharedTile along{"", dtype, lines, depth, 1, true};
    const SharedTile across{"", dtype, lines, depth, 1, false};
    elements += std::max(lines * along.Pitch(), depth * across.Pitch());
  }
  return elements * ByteSize(dtype);
}

// The options are limited so that a warp's accumulators fit in its registers.
BlockTile ChooseTile(const StageKnobs& knobs, const TiledGemm& by_rule, DType sums) {
  const BlockTile& rule = by_rule.tile;
  const bool is_wide = ByteSize(sums) > 4;
  const int64_t row_warps = knobs.Choose("row_warps", {1, 2, 4}, rule.row_warps);
  const int64_t column_warps = knobs.Choose(
      "column_warps", OptionsUpTo(kMaxWarps / row_warps, {1, 2, 4}), rule.column_warps);
  const int64_t rows = knobs.Choose("warp_rows", OptionsUpTo(is_wide ? 32 : 64, {16, 32, 64}),
                                    rule.rows / rule.row_warps);
  const int64_t columns = knobs.Choose("warp_columns",
                                       by_rule.uses_tensor_cores
                                           ? std::vector<int64_t>{16, 32, 64}
                                           : OptionsUpTo(is_wide || rows > 32 ? 32 : 64, {32, 64}),
                                       rule.columns / rule.column_warps);
  return {rows * row_warps, columns * column_warps, row_warps, column_warps};
}

StageWalk WalkOf(const Stages& stages, size_t stage, const TiledGemm& by_rule,
                 const Target& target) {
  const GemmView view = *GemmView::Of(stages, stage);
  const DType sums = stages[view.product()].dtype;
  const DType tile_type = by_rule.uses_tensor_cores ? FactorType(view) : sums;
  const auto sizes =
      StaticExtents(Shape{view.batches(), view.rows(), view.columns(), view.depth()});
  return [=](const StageKnobs& knobs, Binding& binding, Tiling&) {
    TiledGemm tiles = by_rule;
    const BlockTile& tile = tiles.tile = ChooseTile(knobs, by_rule, sums);
    const auto most_slots = [&](int64_t depth) {
      return kMaxSharedBytes / SlotBytes(tile_type, tile, depth);
    };
    std::vector<int64_t> depths{16, 32, 64};
    if (IsByte(tile_type)) depths = {32, 64, 128};
    std::erase_if(depths, [&](int64_t depth) { return most_slots(depth) < 2; });
    tiles.tile_depth = knobs.Choose("depth", depths, by_rule.tile_depth);
    tiles.slots =
        knobs.Choose("slots", OptionsUpTo(most_slots(tiles.tile_depth), {2, 3, 4}), by_rule.slots);
    if (sizes) {
      const int64_t blocks = (*sizes)[0] * CeilQuotient((*sizes)[1], tile.rows) *
                             CeilQuotient((*sizes)[2], tile.columns);
      const int64_t most = std::min((*sizes)[3] / tiles.tile_depth / 2,
                                    kMaxSplitBlocks * target.multiprocessors / blocks);
      std::vector<int64_t> splits = OptionsUpTo(most, {1, 2, 3, 4, 6, 8, 12, 16, 24, 32});
      if (by_rule.splits > splits.back()) splits.push_back(by_rule.splits);
      tiles.splits = knobs.Choose("splits", splits, by_rule.splits);
    }
    binding = tiles;
  };
}

StageWalk WalkOf(const Stages& stages, size_t stage, const FlashAttention& by_rule, const Target&) {
  // For each number of warps, the key counts that fit in a block.
  std::map<int64_t, std::vector<int64_t>> keys;
  for (const int64_t warps : {1, 2, 4, 8}) {
    for (const int64_t count : {32, 64, 128}) {
      if (!BuildLaunches(stages, stage, FlashAttention{warps, count, by_rule.uses_tensor_cores}))
        break;
      keys[warps].push_back(count);
    }
  }
  return [by_rule, keys](const StageKnobs& knobs, Binding& binding, Tiling&) {
    const int64_t warps =
        knobs.Choose("warps", {std::from_range, std::views::keys(keys)}, by_rule.warps);
    binding = FlashAttention{warps, knobs.Choose("keys", keys.at(warps), by_rule.keys),
                             by_rule.uses_tensor_cores, by_rule.least_blocks};
  };
}

// Returns the condition under which a stage runs a binding: 0 is its own, and the others are those
// of its versions.
Expr RunsBinding(const GpuSchedule& schedule, size_t stage, int64_t binding) {
  if (!schedule.versions.contains(stage)) return 1;
  const std::vector<Version>& versions = schedule.versions.at(stage);
  Expr chosen = 0;
  for (int64_t i = std::ssize(versions); i > 0; --i)
    chosen = Select(versions[i - 1].condition, i, chosen);
  return Equal(chosen, binding);
}

}  // namespace

Result<std::function<GpuSchedule(const Chooser&)>> GpuWalk(const TensorProgram& program,
                                                           Precision precision,
                                                           const Target& target) {
  const GpuSchedule by_rule =
      GRANARY_TRY(GpuRuleSchedule(program, {GpuRulePanels(program), precision}, target));
  if (HasHybrid(program)) return [by_rule](const Chooser&) { return GpuSchedule(by_rule); };
  const TensorProgram scheduled = by_rule.expands_softmax ? ExpandSoftmaxSums(program) : program;
  const Stages stages(scheduled, by_rule.placement);
  std::vector<size_t> roots = stages.PlacedAt(Placement::kRoot);
  roots.push_back(stages.Result());
  // Each stage has a walk for its binding, and then one for each version.
  std::map<size_t, std::vector<std::pair<std::string, StageWalk>>> walks;
  for (const size_t stage : roots) {
    if (Volume(stages[stage].axes) == 0) continue;
    const auto walk_of = [&](const auto& binding) {
      return WalkOf(stages, stage, binding, target);
    };
    auto& own = walks[stage];
    own.emplace_back(stages[stage].name, std::visit(walk_of, by_rule.bindings[stage]));
    if (!by_rule.versions.contains(stage)) continue;
    for (const Version& version : by_rule.versions.at(stage)) {
      own.emplace_back(Format("{}_version{}", stages[stage].name, own.size()),
                       std::visit(walk_of, version.binding));
    }
  }
  return [by_rule, walks](const Chooser& chooser) {
    GpuSchedule schedule = by_rule;
    for (const auto& [stage, own] : walks) {
      for (size_t i = 0; i < own.size(); ++i) {
        Binding& binding =
            i == 0 ? schedule.bindings[stage] : schedule.versions[stage][i - 1].binding;
        own[i].second({chooser, own[i].first, RunsBinding(by_rule, stage, i)}, binding,
                      schedule.placement.stages[stage].tiling);
      }
    }
    return schedule;
  };
}

}  // namespace granary
