// The rates in the cost model are the hardware's nominal ones, for one multiprocessor.

#include "compiler/schedule/gpu/gemm_rule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "compiler/schedule/gpu/warp_tile.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

constexpr auto kTensorTiles = std::to_array<BlockTile>({{128, 256, 2, 4},
                                                        {128, 128, 2, 2},
                                                        {128, 64, 2, 2},
                                                        {64, 128, 2, 2},
                                                        {64, 64, 2, 2},
                                                        {128, 32, 4, 1},
                                                        {64, 32, 2, 2},
                                                        {32, 64, 2, 2},
                                                        {16, 64, 1, 4}});
// For 8-byte types the first two are skipped, since their accumulators would not fit in registers.
constexpr auto kScalarTiles = std::to_array<BlockTile>({{128, 128, 4, 2},
                                                        {128, 64, 4, 2},
                                                        {64, 64, 4, 2},
                                                        {64, 32, 4, 1},
                                                        {32, 64, 2, 2},
                                                        {16, 64, 1, 2}});

constexpr int64_t kMaxSumBytes = 512;  // In one thread's registers.
constexpr int64_t kMaxSplits = 32;
constexpr int64_t kMinStepsPerSplit = 4;
constexpr double kBytesPerCycle = 32;  // From L2.
constexpr double kMinStepCycles = 250;
constexpr double kLaunchCycles = 3000;

struct GemmProblem {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t element_bytes;
  double products_per_cycle;
  int64_t multiprocessors;
};

double EstimateCycles(const GemmProblem& problem, const TiledGemm& choice) {
  const BlockTile& tile = choice.tile;
  const double blocks = static_cast<double>(problem.batches * choice.splits) *
                        CeilQuotient(problem.rows, tile.rows) *
                        CeilQuotient(problem.columns, tile.columns);
  const double waves = std::ceil(blocks / problem.multiprocessors);
  const int64_t steps = CeilQuotient(CeilQuotient(problem.depth, choice.tile_depth), choice.splits);

  // A smaller warp tile loads more from shared memory for each multiplication.
  const double overhead =
      1 + (8.0 * tile.row_warps / tile.rows) + (8.0 * tile.column_warps / tile.columns);
  const double computing = overhead * tile.rows * tile.columns / problem.products_per_cycle;
  const double loading = (tile.rows + tile.columns) * problem.element_bytes / kBytesPerCycle;
  const double step = choice.tile_depth * std::max(computing, loading);
  const double storing = waves * tile.rows * tile.columns * sizeof(float) / kBytesPerCycle;
  const double adding = choice.splits > 1 ? kLaunchCycles + storing : 0;
  return (steps * std::max(waves * step, kMinStepCycles)) + storing + adding;
}

// Blocked summation needs a total next to each accumulator, and only smaller tiles have the room.
bool FitsRegisters(const GemmView& view, DType dtype, const TiledGemm& choice) {
  const int64_t steps = MaxTripCount(CeilDiv(view.depth(), choice.tile_depth * choice.splits), {});
  const auto blocks =
      ChooseMainLoopSumBlocks(dtype, choice.tile_depth, choice.uses_tensor_cores, steps);
  const BlockTile& tile = choice.tile;
  const int64_t sums = tile.rows * tile.columns / (tile.row_warps * tile.column_warps * kWarpSize);
  return !blocks || sums * (ByteSize(DType::kF32) + ByteSize(blocks->total_type)) <= kMaxSumBytes;
}

}  // namespace

TiledGemm ChooseGemmTiling(const GemmView& view, DType dtype, bool uses_tensor_cores,
                           const Target& target) {
  const auto typical = [](const Expr& extent) { return Volume({{"", extent}}); };
  const int64_t bytes = ByteSize(dtype);
  const double scalar_rate = target.compute_capability >= 90 ? 128 : 64;
  const GemmProblem problem{.batches = typical(view.batches()),
                            .rows = typical(view.rows()),
                            .columns = typical(view.columns()),
                            .depth = typical(view.depth()),
                            .element_bytes = bytes,
                            .products_per_cycle = uses_tensor_cores ? 2048.0 / bytes : scalar_rate,
                            .multiprocessors = target.multiprocessors};
  // Split-K needs scratch memory for its partial sums, which would be wasted if a symbolic extent
  // turned out to be large.
  const bool may_split =
      StaticExtents(Shape{view.batches(), view.rows(), view.columns(), view.depth()}).has_value();

  TiledGemm choice{.tile_depth = IsShortFloat(dtype) ? 32 : 16,
                   .uses_tensor_cores = uses_tensor_cores};
  const int64_t most_splits =
      may_split ? std::min(problem.depth / choice.tile_depth / kMinStepsPerSplit, kMaxSplits) : 1;
  const std::span<const BlockTile> tiles =
      uses_tensor_cores ? std::span<const BlockTile>(kTensorTiles)
                        : std::span(kScalarTiles).subspan(bytes == 4 ? 0 : 2);
  TiledGemm best = choice;
  double least = std::numeric_limits<double>::infinity();
  for (const BlockTile& tile : tiles) {
    choice.tile = tile;
    for (choice.splits = 1; choice.splits <= std::max<int64_t>(most_splits, 1); ++choice.splits) {
      const double cycles = EstimateCycles(problem, choice);
      if (cycles >= least || !FitsRegisters(view, dtype, choice)) continue;
      least = cycles;
      best = choice;
    }
  }
  return best;
}

}  // namespace granary
