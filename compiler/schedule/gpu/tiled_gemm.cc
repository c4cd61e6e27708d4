// Builds the launches for TiledGemm. A convolution is an implicit GEMM: its im2col matrix is
// gathered into shared memory a tile at a time, and never stored whole.

#include <algorithm>
#include <utility>

#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gemm_view.h"
#include "compiler/schedule/gpu/tile_ring.h"
#include "compiler/schedule/gpu/warp_tile.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kSummingThreads = 128;

class GemmBuilder {
 public:
  GemmBuilder(const GemmView& view, const Operation& product, const TiledGemm& binding)
      : view_(view),
        binding_(binding),
        tile_(binding.tile),
        sums_shape_{binding.splits, view.batches(), view.rows(), view.columns()},
        sums_{product.name + "_parts", product.dtype, ElementCount(sums_shape_)} {}

  Result<Block> Run() const {
    if (binding_.splits == 1) return Block{GRANARY_TRY(Multiply())};
    return Block{Allocate{Memory::kGlobalScratch, sums_}, GRANARY_TRY(Multiply()),
                 GRANARY_TRY(ReduceSplits())};
  }

 private:
  Result<Statement> Multiply() const {
    // Columns vary fastest, so that adjacent blocks read the same rows of the left factor.
    const Shape grid{binding_.splits, view_.batches(), CeilDiv(view_.rows(), tile_.rows),
                     CeilDiv(view_.columns(), tile_.columns)};
    LaunchBuilder launch(ElementCount(grid), tile_.row_warps * tile_.column_warps * kWarpSize);
    const std::vector<Expr> at = Unflatten(launch.block, grid);
    const Expr split = launch.Name("split", at[0]);
    const Expr batch = launch.Name("batch", at[1]);
    const Expr first_row = launch.Name("row_tile", at[2]) * tile_.rows;
    const Expr first_column = launch.Name("column_tile", at[3]) * tile_.columns;

    const Expr all_steps = Simplify(CeilDiv(view_.depth(), binding_.tile_depth));
    const Expr share = Simplify(CeilDiv(all_steps, binding_.splits));
    const Expr steps = launch.Name("steps", Min(share, all_steps - split * share));
    const DType dtype = binding_.uses_tensor_cores ? FactorType(view_) : sums_.dtype;
    const TileRing ring(view_, binding_, dtype, {batch, first_row, first_column, split * share},
                        launch);
    const WarpTile sums = GRANARY_TRY(TileOfWarp(launch, ring.TileOf(0), ring.TileOf(1)));

    For main_loop;
    Block await_sums;
    if (binding_.uses_warpgroups) {
      launch.code.append_range(FillRing(steps, launch.ranges, ring));
      main_loop = WarpgroupLoop(steps, launch.ranges, ring, sums);
      await_sums = {sums.AwaitProducts(0)};
    } else {
      main_loop = WarpLoop(steps, launch.ranges, ring, sums);
    }
    launch.code.append_range(sums.AllocateZeros());
    if (const auto blocks =
            ChooseMainLoopSumBlocks(dtype, binding_.tile_depth, binding_.uses_tensor_cores,
                                    MaxTripCount(share, launch.ranges))) {
      launch.code.append_range(sums.InBlocks(main_loop, *blocks, await_sums));
    } else {
      launch.code.emplace_back(main_loop);
      launch.code.append_range(await_sums);
    }

    const auto store = [&](const WarpTile::Element& each) -> Block {
      if (binding_.splits == 1)
        return view_.StoreEpilogue(batch, each.row, each.column, each.sum, each.ranges);
      const Expr position = Flatten(Shape{split, batch, each.row, each.column}, sums_shape_);
      return {Store{sums_.name, Simplify(position, each.ranges), each.sum}};
    };
    launch.code.append_range(sums.ForEachSum(first_row, view_.rows(), first_column, view_.columns(),
                                             launch.ranges, store));
    return std::move(launch).Finish();
  }

  Result<WarpTile> TileOfWarp(LaunchBuilder& launch, const SharedTile& left,
                              const SharedTile& right) const {
    const Expr warp = FloorDiv(launch.thread, kWarpSize);
    const int64_t rows = tile_.rows / tile_.row_warps;
    const int64_t columns = tile_.columns / tile_.column_warps;
    const Expr warp_row = launch.Name("warp_row", FloorMod(warp, tile_.row_warps));
    const Expr warp_column = launch.Name("warp_column", FloorDiv(warp, tile_.row_warps));
    const Expr lane = launch.Name("own_lane", FloorMod(launch.thread, kWarpSize));
    return WarpTile::Create("sums", left, right, {warp_row * rows, rows},
                            {warp_column * columns, columns}, lane, binding_.uses_tensor_cores);
  }

  // The pipelined loop over K. Each iteration starts copying one pair of tiles, and multiplies the
  // pair whose copy started `ahead` iterations earlier. Its one barrier both makes that pair
  // visible to all threads, and frees the slot that the previous iteration read.
  For WarpLoop(const Expr& steps, const Ranges& ranges, const TileRing& ring,
               const WarpTile& sums) const {
    const int64_t ahead = binding_.slots - 1;
    OpenLoop turn(LoopKind::kSerial, "turn", steps + ahead, ranges);
    Block& code = turn.loop.body;
    code = ring.Synchronize(ahead - 1);
    code.append_range(ring.Load(turn.counter, steps, turn.ranges));
    AppendBelow(ahead - 1, turn.counter, turn.ranges,
                sums.AddProduct(ring.SlotOf(turn.counter + 1), turn.ranges), code);
    return std::move(turn.loop);
  }

  // Starts the loads of all slots but the last, and waits for the first.
  Block FillRing(const Expr& steps, const Ranges& ranges, const TileRing& ring) const {
    OpenLoop step(LoopKind::kSerial, "first_step", binding_.slots - 1, ranges);
    step.loop.body = ring.Load(step.counter, steps, step.ranges);
    Block code{std::move(step.loop)};
    code.append_range(ring.Synchronize(binding_.slots - 2));
    return code;
  }

  // The loop over K for wgmma, which keeps the tensor cores busy by starting each product before
  // the previous one ends. The barrier frees that one's slot, and shows the next tiles to all.
  For WarpgroupLoop(const Expr& steps, const Ranges& ranges, const TileRing& ring,
                    const WarpTile& sums) const {
    OpenLoop step(LoopKind::kSerial, "step", steps, ranges);
    Block& code = step.loop.body;
    code = ring.AwaitTma(step.counter);
    code.append_range(sums.AddProduct(ring.SlotOf(step.counter), step.ranges));
    code.emplace_back(sums.AwaitProducts(1));
    code.append_range(ring.Synchronize(binding_.slots - 3));
    code.append_range(ring.Load(step.counter + (binding_.slots - 1), steps, step.ranges));
    return std::move(step.loop);
  }

  // Adds the partial sums of split-K and runs the epilogue. The order is fixed, with no atomics, so
  // every run gives the same bits.
  Result<Statement> ReduceSplits() const {
    const Shape shape(sums_shape_.begin() + 1, sums_shape_.end());
    const Expr count = ElementCount(shape);
    LaunchBuilder launch(CeilDiv(count, kSummingThreads), kSummingThreads);
    const Expr item = launch.Name("item", launch.block * launch.threads + launch.thread);
    const Expr total = Expr::Load("total", sums_.dtype, {0});
    const Expr part = Expr::Load(sums_.name, sums_.dtype, {Expr::Variable("split") * count + item});
    Block code{
        Allocate{Memory::kRegisters, {total.name(), total.dtype(), 1}},
        StoreInto(total, Expr::Number(total.dtype(), 0)),
        For{LoopKind::kUnrolled, "split", binding_.splits, {StoreInto(total, total + part)}}};
    const std::vector<Expr> at = Unflatten(item, shape);
    code.append_range(view_.StoreEpilogue(at[0], at[1], at[2], total, launch.ranges));
    AppendBelow(item, count, launch.ranges, std::move(code), launch.code);
    return std::move(launch).Finish();
  }

  const GemmView& view_;
  const TiledGemm& binding_;
  const BlockTile& tile_;
  Shape sums_shape_;
  Buffer sums_;  // The partial sums of split-K.
};

bool SuitsWarpgroups(const GemmView& view, const TiledGemm& binding) {
  const BlockTile& tile = binding.tile;
  const int64_t warpgroups = tile.rows / kWarpgroupRows;
  return binding.uses_tensor_cores && IsShortFloat(FactorType(view)) &&
         binding.tile_depth == kPanelWidth && binding.slots >= 3 &&
         tile.rows % kWarpgroupRows == 0 &&
         tile.row_warps * kWarpSize == warpgroups * kWarpgroupSize &&
         tile.columns / tile.column_warps % kPanelWidth == 0 &&
         std::max(tile.rows, tile.columns) <= kMaxTileLines;
}

}  // namespace

Result<Block> BuildLaunches(const Stages& stages, size_t stage, const TiledGemm& binding) {
  const std::optional<GemmView> view = GemmView::Of(stages, stage);
  if (!view || view->depth() == 0) return Fail("it is no matrix product");
  const BlockTile& tile = binding.tile;
  if (std::min({tile.row_warps, tile.column_warps, binding.tile_depth, binding.slots - 1,
                binding.splits}) < 1 ||
      tile.rows % tile.row_warps != 0 || tile.columns % tile.column_warps != 0) {
    return Fail("its tile does not divide among its warps");
  }
  if (binding.uses_warpgroups ? !SuitsWarpgroups(*view, binding) : binding.uses_tma)
    return Fail("its factors or its tile do not suit the tile intrinsics");
  return GemmBuilder(*view, stages[view->product()], binding).Run();
}

}  // namespace granary
