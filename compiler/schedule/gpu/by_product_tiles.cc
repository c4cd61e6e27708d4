// Matmul, and convolution as a matmul whose left factor is never written out.

#include <algorithm>
#include <utility>

#include "compiler/schedule/gpu/builders.h"
#include "compiler/schedule/gpu/product_view.h"
#include "compiler/schedule/gpu/warp_tile.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kSummingThreads = 128;

class ProductBuilder {
 public:
  ProductBuilder(const ProductView& view, const Operation& product, const ByProductTiles& binding)
      : view_(view),
        binding_(binding),
        tile_(binding.tile),
        sums_shape_{binding.splits, view.batches(), view.rows(), view.columns()},
        sums_{product.name + "_parts", product.dtype, ElementCount(sums_shape_)} {}

  Result<Block> Run() const {
    if (binding_.splits == 1) return Block{GRANARY_TRY(Multiply())};
    return Block{Allocate{Memory::kGlobalScratch, sums_}, GRANARY_TRY(Multiply()),
                 GRANARY_TRY(AddParts())};
  }

 private:
  Result<Statement> Multiply() const {
    // Neighbouring blocks share their rows of the left factor.
    const Shape grid{binding_.splits, view_.batches(), CeilDiv(view_.rows(), tile_.rows),
                     CeilDiv(view_.columns(), tile_.columns)};
    LaunchBuilder launch(ElementCount(grid), tile_.row_warps * tile_.column_warps * kWarpSize);
    const std::vector<Expr> at = Unflatten(launch.block, grid);
    const Expr split = launch.Name("split", at[0]);
    const Expr batch = launch.Name("batch", at[1]);
    const Expr first_row = launch.Name("row_tile", at[2]) * tile_.rows;
    const Expr first_column = launch.Name("column_tile", at[3]) * tile_.columns;

    const DType dtype = binding_.uses_tensor_cores ? FactorType(view_) : sums_.dtype;
    const auto fetcher = [&](const Factor& factor, const char* name, int64_t lines, bool is_left) {
      const Slab slab{name, dtype, lines, binding_.slab_depth, binding_.slots, is_left};
      SlabFetcher made(factor, slab, SlabFetcher::Direction::kAsInMemory, launch.ranges);
      launch.Allocate(made.slab().AsBuffer());
      return made;
    };
    const SlabFetcher left = fetcher(view_.Left(batch), "left_slabs", tile_.rows, true);
    const SlabFetcher right = fetcher(view_.Right(batch), "right_slabs", tile_.columns, false);
    const WarpTile sums = GRANARY_TRY(TileOfWarp(launch, left.slab(), right.slab()));
    launch.code.append_range(sums.AllocateZeros());

    const Expr all_steps = Simplify(CeilDiv(view_.depth(), binding_.slab_depth));
    const Expr share = Simplify(CeilDiv(all_steps, binding_.splits));
    const Expr steps = launch.Name("steps", Min(share, all_steps - split * share));
    const auto fetch = [&](const Expr& step, const Ranges& ranges) {
      const Expr slot = FloorMod(step, binding_.slots);
      const Expr first_depth = (split * share + step) * binding_.slab_depth;
      Block copies = left.Fetch(launch, slot, first_row, first_depth, ranges);
      copies.append_range(right.Fetch(launch, slot, first_column, first_depth, ranges));
      return copies;
    };
    const For pipeline = Pipeline(steps, launch.ranges, fetch, sums);
    const auto blocks = ChooseSlabBlocks(dtype, binding_.slab_depth, binding_.uses_tensor_cores,
                                         MostSteps(share, launch.ranges));
    launch.code.append_range(blocks ? sums.InBlocks(pipeline, *blocks) : Block{pipeline});

    const auto store = [&](const WarpTile::Element& each) -> Block {
      if (binding_.splits == 1)
        return view_.StoreAround(batch, each.row, each.column, each.sum, each.ranges);
      const Expr position = Flatten(Shape{split, batch, each.row, each.column}, sums_shape_);
      return {Store{sums_.name, Simplify(position, each.ranges), each.sum}};
    };
    launch.code.append_range(sums.ForEachSum(first_row, view_.rows(), first_column, view_.columns(),
                                             launch.ranges, store));
    return std::move(launch).Finish();
  }

  Result<WarpTile> TileOfWarp(LaunchBuilder& launch, const Slab& left, const Slab& right) const {
    const Expr warp = FloorDiv(launch.thread, kWarpSize);
    const int64_t rows = tile_.rows / tile_.row_warps;
    const int64_t columns = tile_.columns / tile_.column_warps;
    const Expr warp_row = launch.Name("warp_row", FloorDiv(warp, tile_.column_warps));
    const Expr warp_column = launch.Name("warp_column", FloorMod(warp, tile_.column_warps));
    const Expr lane = launch.Name("own_lane", FloorMod(launch.thread, kWarpSize));
    return WarpTile::Create("sums", left, right, {warp_row * rows, rows},
                            {warp_column * columns, columns}, lane, binding_.uses_tensor_cores);
  }

  // Each turn fetches one slab and multiplies the one that was fetched `ahead` turns before. Its
  // barrier both publishes that slab, and frees the slot that the turn before it read.
  For Pipeline(const Expr& steps, const Ranges& ranges, const auto& fetch,
               const WarpTile& sums) const {
    const int64_t ahead = binding_.slots - 1;
    OpenLoop turn(LoopKind::kSerial, "turn", steps + ahead, ranges);
    Block& code = turn.loop.body;
    code.emplace_back(Intrinsic{IntrinsicKind::kAwaitCopies, {ahead - 1}});
    code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
    Ranges fetching = turn.ranges;
    fetching.DeclareCounter(turn.loop.variable, steps);
    AppendBelow(turn.counter, steps, turn.ranges, fetch(turn.counter, fetching), code);
    code.emplace_back(Intrinsic{IntrinsicKind::kCommitCopies});
    const Expr slot = FloorMod(turn.counter + 1, binding_.slots);
    AppendBelow(ahead - 1, turn.counter, turn.ranges, sums.AddProduct(slot, turn.ranges), code);
    return std::move(turn.loop);
  }

  // In a fixed order, so that every run gives the same bits.
  Result<Statement> AddParts() const {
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
    code.append_range(view_.StoreAround(at[0], at[1], at[2], total, launch.ranges));
    AppendBelow(item, count, launch.ranges, std::move(code), launch.code);
    return std::move(launch).Finish();
  }

  const ProductView& view_;
  const ByProductTiles& binding_;
  const BlockTile& tile_;
  Shape sums_shape_;
  Buffer sums_;  // Of each split.
};

}  // namespace

Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ByProductTiles& binding) {
  const std::optional<ProductView> view = ProductView::Of(stages, stage);
  if (!view || view->depth() == 0) return Fail("it is no matrix product");
  const BlockTile& tile = binding.tile;
  if (std::min({tile.row_warps, tile.column_warps, binding.slab_depth, binding.slots - 1,
                binding.splits}) < 1 ||
      tile.rows % tile.row_warps != 0 || tile.columns % tile.column_warps != 0) {
    return Fail("its tile does not divide among its warps");
  }
  return ProductBuilder(*view, stages[view->product()], binding).Run();
}

}  // namespace granary
