// Builds the launches for TiledGemm. A convolution is an implicit GEMM: its im2col matrix is
// gathered into shared memory a tile at a time, and never stored whole.

#include <algorithm>
#include <utility>

#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gemm_view.h"
#include "compiler/schedule/gpu/warp_tile.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

Expr SplitsOf(const GemmView& view, const TiledGemm& binding) {
  if (binding.least_blocks <= 0) return binding.splits;
  return Simplify(
      Min(SplitsFor(binding.least_blocks, view.TileCount(binding.tile)), binding.splits));
}

class GemmBuilder {
 public:
  GemmBuilder(const GemmView& view, const Operation& product, const TiledGemm& binding)
      : view_(view),
        binding_(binding),
        tile_(binding.tile),
        splits_(SplitsOf(view, binding)),
        sums_shape_{splits_, view.batches(), view.rows(), view.columns()},
        sums_{product.name + "_parts", product.dtype, ElementCount(sums_shape_)} {}

  Result<Block> Run() const {
    if (splits_ == 1) return Block{GRANARY_TRY(Multiply())};
    return Block{Allocate{Memory::kGlobalScratch, sums_}, GRANARY_TRY(Multiply()), ReduceSplits()};
  }

 private:
  Result<Statement> Multiply() const {
    // Columns vary fastest, so that adjacent blocks read the same rows of the left factor.
    const Shape grid{splits_, view_.batches(), CeilDiv(view_.rows(), tile_.rows),
                     CeilDiv(view_.columns(), tile_.columns)};
    LaunchBuilder launch(ElementCount(grid), tile_.row_warps * tile_.column_warps * kWarpSize);
    const std::vector<Expr> at = Unflatten(launch.block, grid);
    const Expr split = launch.Name("split", at[0]);
    const Expr batch = launch.Name("batch", at[1]);
    const Expr first_row = launch.Name("row_tile", at[2]) * tile_.rows;
    const Expr first_column = launch.Name("column_tile", at[3]) * tile_.columns;

    const DType dtype = binding_.uses_tensor_cores ? FactorType(view_) : sums_.dtype;
    const auto make_loader = [&](const GemmFactor& factor, const char* name, int64_t lines,
                                 bool is_left) {
      // ldmatrix cannot transpose bytes.
      const bool is_bytes = binding_.uses_tensor_cores && IsByte(dtype);
      const SharedTile shared_tile{name,           is_bytes ? NarrowestType(factor) : dtype,
                                   lines,          binding_.tile_depth,
                                   binding_.slots, is_left || is_bytes};
      using enum SharedTileLoader::Direction;
      SharedTileLoader loader(factor, shared_tile, is_bytes ? kFixed : kAsInMemory, launch.ranges);
      launch.Allocate(loader.shared_tile().AsBuffer());
      return loader;
    };
    const SharedTileLoader left = make_loader(view_.Left(batch), "left_tiles", tile_.rows, true);
    const SharedTileLoader right =
        make_loader(view_.Right(batch), "right_tiles", tile_.columns, false);
    const WarpTile sums = GRANARY_TRY(TileOfWarp(launch, left.shared_tile(), right.shared_tile()));
    launch.code.append_range(sums.AllocateZeros());

    const Expr all_steps = Simplify(CeilDiv(view_.depth(), binding_.tile_depth));
    const Expr share = Simplify(CeilDiv(all_steps, splits_));
    const Expr steps = launch.Name("steps", Min(share, all_steps - split * share));
    const auto load = [&](const Expr& step, const Ranges& ranges) {
      const Expr slot = FloorMod(step, binding_.slots);
      const Expr first_depth = (split * share + step) * binding_.tile_depth;
      Block copies = left.Load(launch, slot, first_row, first_depth, ranges);
      copies.append_range(right.Load(launch, slot, first_column, first_depth, ranges));
      return copies;
    };
    const For main_loop = MainLoop(steps, launch.ranges, load, sums);
    const auto blocks = ChooseMainLoopSumBlocks(
        dtype, binding_.tile_depth, binding_.uses_tensor_cores, MaxTripCount(share, launch.ranges));
    launch.code.append_range(blocks ? sums.InBlocks(main_loop, *blocks) : Block{main_loop});

    const auto store = [&](const WarpTile::Element& each) -> Block {
      if (splits_ == 1)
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
    const Expr warp_row = launch.Name("warp_row", FloorDiv(warp, tile_.column_warps));
    const Expr warp_column = launch.Name("warp_column", FloorMod(warp, tile_.column_warps));
    const Expr lane = launch.Name("own_lane", FloorMod(launch.thread, kWarpSize));
    return WarpTile::Create("sums", left, right, {warp_row * rows, rows},
                            {warp_column * columns, columns}, lane, binding_.uses_tensor_cores);
  }

  // The pipelined loop over K. Each iteration starts copying one pair of tiles, and multiplies the
  // pair whose copy started `ahead` iterations earlier. Its one barrier both makes that pair
  // visible to all threads, and frees the slot that the previous iteration read.
  For MainLoop(const Expr& steps, const Ranges& ranges, const auto& load,
               const WarpTile& sums) const {
    const int64_t ahead = binding_.slots - 1;
    OpenLoop step(LoopKind::kSerial, "turn", steps + ahead, ranges);
    Block& code = step.loop.body;
    code.emplace_back(Intrinsic{IntrinsicKind::kAwaitCopies, {ahead - 1}});
    code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
    Ranges loading = step.ranges;
    loading.DeclareCounter(step.loop.variable, steps);
    AppendBelow(step.counter, steps, step.ranges, load(step.counter, loading), code);
    code.emplace_back(Intrinsic{IntrinsicKind::kCommitCopies});
    const Expr slot = FloorMod(step.counter + 1, binding_.slots);
    AppendBelow(ahead - 1, step.counter, step.ranges, sums.AddProduct(slot, step.ranges), code);
    return std::move(step.loop);
  }

  // Adds the partial sums of split-K and runs the epilogue. The order is fixed, with no atomics, so
  // every run gives the same bits.
  Statement ReduceSplits() const {
    const Shape shape(sums_shape_.begin() + 1, sums_shape_.end());
    const Expr count = ElementCount(shape);
    return LaunchOver(count, [&](CodeScope& scope, const Expr& item) {
      const Expr total = scope.Register("total", Expr::Number(sums_.dtype, 0));
      scope.Loop(splits_.AsInteger() ? LoopKind::kUnrolled : LoopKind::kSerial, "split", splits_,
                 [&](CodeScope& each, const Expr& split) {
                   each.Set(total,
                            total + LocalBuffer{sums_.name, sums_.dtype}[split * count + item]);
                 });
      const std::vector<Expr> at = Unflatten(item, shape);
      scope.code.append_range(view_.StoreEpilogue(at[0], at[1], at[2], total, scope.ranges));
    });
  }

  const GemmView& view_;
  const TiledGemm& binding_;
  const BlockTile& tile_;
  Expr splits_;
  Shape sums_shape_;
  Buffer sums_;  // The partial sums of split-K.
};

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
  if (binding.uses_tensor_cores && IsInteger(stages[view->product()].dtype) &&
      FactorType(*view) != DType::kU8) {
    return Fail("tensor cores multiply no integers but u8 by i8");
  }
  return GemmBuilder(*view, stages[view->product()], binding).Run();
}

}  // namespace granary
