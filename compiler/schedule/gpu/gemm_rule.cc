// The rates in the cost model are the hardware's nominal ones, for one multiprocessor.

#include "compiler/schedule/gpu/gemm_rule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "compiler/schedule/gpu/warp_tile.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"
#include "ir/graph/graph.h"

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
// A product whose right factor has this many elements, or that has this many terms, must have a
// block for every multiprocessor.
constexpr double kManyWeights = 1 << 20;
constexpr double kManyProducts = 1 << 27;
// Symbolic extents get a version for at most this many rows, and one that is tuned for so many.
constexpr int64_t kFewRows = 16;
constexpr int64_t kManyRows = 1 << 14;
constexpr int64_t kMiddleTileSide = 64;

struct GemmProblem {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t element_bytes;
  double products_per_cycle;
  int64_t multiprocessors;
};

double CountBlocks(const GemmProblem& problem, const TiledGemm& choice) {
  return static_cast<double>(problem.batches * choice.splits) *
         CeilQuotient(problem.rows, choice.tile.rows) *
         CeilQuotient(problem.columns, choice.tile.columns);
}

bool LeavesIdle(const GemmProblem& problem, const TiledGemm& choice) {
  const double weights = static_cast<double>(problem.batches) * problem.columns * problem.depth;
  return (weights >= kManyWeights || weights * problem.rows >= kManyProducts) &&
         CountBlocks(problem, choice) < problem.multiprocessors;
}

double EstimateCycles(const GemmProblem& problem, const TiledGemm& choice) {
  const BlockTile& tile = choice.tile;
  const double waves = std::ceil(CountBlocks(problem, choice) / problem.multiprocessors);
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

class GemmRule {
 public:
  GemmRule(const GemmView& view, DType dtype, bool uses_tensor_cores, const Target& target)
      : view_(view),
        dtype_(dtype),
        plain_{.tile_depth = std::max<int64_t>(16, 64 / ByteSize(dtype)),
               .uses_tensor_cores = uses_tensor_cores} {
    const auto typical = [](const Expr& extent) { return Volume({{"", extent}}); };
    const double scalar_rate = target.compute_capability >= 90 ? 128 : 64;
    problem_ = {.batches = typical(view.batches()),
                .rows = typical(view.rows()),
                .columns = typical(view.columns()),
                .depth = typical(view.depth()),
                .element_bytes = ByteSize(dtype),
                .products_per_cycle = uses_tensor_cores ? 2048.0 / ByteSize(dtype) : scalar_rate,
                .multiprocessors = target.multiprocessors};
  }

  std::vector<Version> Run() const {
    const Expr always = Expr::Number(DType::kBool, 1);
    if (StaticExtents(Shape{view_.batches(), view_.rows(), view_.columns()}))
      return {{always, Fastest(problem_.rows, MostSplits())}};

    std::vector<Version> versions;
    const bool has_static_rows = view_.rows().AsInteger().has_value();
    if (!has_static_rows && LeastOf(view_.rows()) <= kFewRows)
      versions.push_back({LessEqual(view_.rows(), kFewRows), Fastest(kFewRows, MostSplits())});
    const TiledGemm large = Fastest(has_static_rows ? problem_.rows : kManyRows, 1);
    const TiledGemm middle =
        Fastest(has_static_rows ? problem_.rows : kManyRows, 1, kMiddleTileSide * kMiddleTileSide);
    const auto add_below = [&](int64_t blocks, const BlockTile& tile, const TiledGemm& choice) {
      const Expr tiles = view_.TileCount(tile);
      if (LeastOf(tiles) < blocks) versions.push_back({Less(tiles, blocks), choice});
    };
    TiledGemm split = middle;
    split.splits = MostSplits();
    split.least_blocks = problem_.multiprocessors;
    if (split.splits > 1) add_below(problem_.multiprocessors, middle.tile, split);
    add_below(2 * problem_.multiprocessors, large.tile, middle);
    versions.push_back({always, large});
    return versions;
  }

 private:
  // Returns the count's value when every symbolic extent is 1.
  static int64_t LeastOf(const Expr& count) {
    const auto one = [](const Expr& part) { return part.kind() == ExprKind::kVariable ? 1 : part; };
    return Simplify(Rewrite(count, one)).AsInteger().value_or(0);
  }

  int64_t MostSplits() const {
    const int64_t steps = view_.depth().AsInteger().value_or(0) / plain_.tile_depth;
    return std::clamp<int64_t>(steps / kMinStepsPerSplit, 1, kMaxSplits);
  }

  TiledGemm Fastest(int64_t rows, int64_t most_splits, int64_t most_sums = kMaxElements) const {
    GemmProblem problem = problem_;
    problem.rows = rows;
    const std::span<const BlockTile> tiles =
        plain_.uses_tensor_cores ? std::span<const BlockTile>(kTensorTiles)
                                 : std::span(kScalarTiles).subspan(ByteSize(dtype_) == 4 ? 0 : 2);
    TiledGemm choice = plain_;
    TiledGemm best = plain_;
    std::pair least(true, std::numeric_limits<double>::infinity());
    for (const BlockTile& tile : tiles) {
      if (tile.rows * tile.columns > most_sums) continue;
      choice.tile = tile;
      for (choice.splits = 1; choice.splits <= most_splits; ++choice.splits) {
        const std::pair cost(LeavesIdle(problem, choice), EstimateCycles(problem, choice));
        if (cost >= least || !FitsRegisters(view_, dtype_, choice)) continue;
        least = cost;
        best = choice;
      }
    }
    return best;
  }

  const GemmView& view_;
  DType dtype_;
  TiledGemm plain_;  // What all choices have in common.
  GemmProblem problem_;
};

}  // namespace

std::vector<Version> ChooseGemmVersions(const GemmView& view, DType dtype, bool uses_tensor_cores,
                                        const Target& target) {
  return GemmRule(view, dtype, uses_tensor_cores, target).Run();
}

}  // namespace granary
