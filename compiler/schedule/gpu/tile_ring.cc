#include "compiler/schedule/gpu/tile_ring.h"

#include <algorithm>
#include <utility>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

Expr Arrivals(const Expr& slot) { return Expr::Load("arrivals", DType::kU64, {slot}); }

}  // namespace

TileRing::TileRing(const GemmView& view, const TiledGemm& binding, DType dtype, Origin origin,
                   LaunchBuilder& launch)
    : binding_(binding), origin_(std::move(origin)), launch_(launch) {
  for (const bool is_left : {true, false}) {
    const auto factor = [&](const Expr& batch) {
      return is_left ? view.Left(batch) : view.Right(batch);
    };
    const SharedTile tile{.name = is_left ? "left_tiles" : "right_tiles",
                          .dtype = dtype,
                          .lines = is_left ? binding.tile.rows : binding.tile.columns,
                          .depth = binding.tile_depth,
                          .slots = binding.slots,
                          .is_depth_inner = is_left,
                          .is_swizzled = binding.uses_warpgroups};
    if (auto tma = binding.uses_tma ? TmaLoader::Of(factor, view.batches(), tile) : std::nullopt) {
      tma_copies_ += tma->CopiesPerTile();
      loaders_.emplace_back(*std::move(tma));
    } else {
      loaders_.emplace_back(SharedTileLoader(
          factor(origin_.batch), tile, SharedTileLoader::Direction::kAsInMemory, launch.ranges));
    }
    launch.Allocate(TileOf(loaders_.size() - 1).AsBuffer(),
                    tile.is_swizzled ? Memory::kSwizzled : Memory::kShared);
  }
  if (tma_copies_ == 0) return;
  launch.Allocate({Arrivals(0).name(), DType::kU64, binding.slots});
  const Intrinsic init{IntrinsicKind::kInitArrivals,
                       {Arrivals(Expr::Variable("slot")), tma_copies_}};
  AppendBelow(launch.thread, 1, launch.ranges,
              {For{LoopKind::kUnrolled, "slot", binding.slots, {init}}}, launch.code);
}

const SharedTile& TileRing::TileOf(size_t side) const {
  return std::visit([](const auto& each) -> auto& { return each.shared_tile(); }, loaders_[side]);
}

Block TileRing::Load(const Expr& step, const Expr& steps, const Ranges& outside) const {
  Block code;
  Ranges ranges = outside;
  ranges.DeclareCounter("loaded", steps);
  const Expr loaded = Expr::Variable("loaded");
  const Expr slot = SlotOf(loaded);
  const Expr first_depth = (origin_.first_step + loaded) * binding_.tile_depth;
  Block copies{Let{loaded.name(), Simplify(step, outside)}};
  Block by_tma;
  for (size_t side = 0; side < loaders_.size(); ++side) {
    const Expr& first_line = side == 0 ? origin_.first_row : origin_.first_column;
    if (const auto* tma = std::get_if<TmaLoader>(&loaders_[side])) {
      by_tma.append_range(
          tma->Load(slot, Arrivals(slot), origin_.batch, first_line, first_depth, ranges));
    } else {
      copies.append_range(std::get<SharedTileLoader>(loaders_[side])
                              .Load(launch_, slot, first_line, first_depth, ranges));
    }
  }
  if (!by_tma.empty()) AppendBelow(launch_.thread, 1, ranges, std::move(by_tma), copies);
  AppendBelow(step, steps, outside, std::move(copies), code);
  if (DoThreadsCopy()) code.emplace_back(Intrinsic{IntrinsicKind::kCommitCopies});
  return code;
}

Block TileRing::Synchronize(int64_t pending) const {
  Block code;
  if (DoThreadsCopy()) code.emplace_back(Intrinsic{IntrinsicKind::kAwaitCopies, {pending}});
  code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
  return code;
}

Block TileRing::AwaitTma(const Expr& step) const {
  if (tma_copies_ == 0) return {};
  return {Intrinsic{IntrinsicKind::kAwaitTiles,
                    {Arrivals(SlotOf(step)), FloorMod(FloorDiv(step, binding_.slots), 2)}}};
}

bool TileRing::DoThreadsCopy() const {
  return std::ranges::any_of(
      loaders_, [](const Loader& each) { return std::holds_alternative<SharedTileLoader>(each); });
}

}  // namespace granary
