#include "compiler/schedule/cpu/tiling_rule.h"

#include <algorithm>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/common/summation.h"
#include "compiler/schedule/cpu/register_tile.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// What surely stays in a core's second-level cache beside the data that streams through it, and
// its share of the last level.
constexpr int64_t kCoreCacheBytes = int64_t{256} << 10;
constexpr int64_t kSharedCacheBytes = int64_t{4} << 20;
// Of a panel, at a time. The cache also holds as much that is on its way.
constexpr int64_t kPassBytes = int64_t{192} << 10;

// The same for the first-level cache. The tuner found these, as it did the rest of this group.
constexpr int64_t kSlabBytes = int64_t{20} << 10;
constexpr int64_t kLeastSlabUses = 4;
constexpr int64_t kLeastBlockRows = 72;
constexpr int64_t kMostBlockRows = 128;
constexpr int64_t kLeastItems = 7;

constexpr int64_t kMaxUnrolledTerms = 9;
constexpr int64_t kMaxUnrolledEpilogue = 6;  // In operations on one element.
constexpr int64_t kColumnsPerItem = 4096;

bool IsContiguous(const std::vector<Expr>& positions, const Axis& axis) {
  return std::ranges::all_of(positions, [&](const Expr& position) {
    const std::optional<int64_t> stride = Stride(position, axis.name);
    return stride == 0 || stride == 1;
  });
}

bool RunsAlongMemory(const NestProbe& probe) {
  const bool has_columns =
      !probe.free.empty() && IsContiguous(probe.term_positions, probe.axes[probe.free.back()]);
  const Axis& last = probe.reduction_axes.back();
  return !has_columns && Volume({last}) >= 4 && IsContiguous(probe.term_positions, last);
}

// Whether every access steps over the two axes as over one.
bool AreAdjacent(const std::vector<Expr>& positions, const Axis& outer, const Axis& inner) {
  return std::ranges::all_of(positions, [&](const Expr& position) {
    const auto after = [&](const Axis& axis, const Expr& steps) {
      return Simplify(Substitute(position, {{axis.name, Expr::Variable(axis.name) + steps}}));
    };
    return after(outer, 1) == after(inner, inner.extent);
  });
}

// As many as `wanted`, if the first axis that is longer than 1 allows that. Each pass is an
// addition to the waiting sums.
int64_t CountPasses(const NestProbe& probe, int64_t wanted) {
  const std::vector<Axis>& axes = probe.reduction_axes;
  if (!probe.has_one_accumulator || !StaticExtents(Extents(axes))) return 1;
  const auto first = std::ranges::find_if(axes, [](const Axis& axis) { return axis.extent != 1; });
  return std::min({wanted, Volume({*first}), kMaxRunningAdditions});
}

// In tiles: about `rows`, but so that the blocks come out equal.
int64_t RowBlock(const NestProbe& probe, const Tiling& tiling, int64_t rows) {
  if (!StaticExtents(Extents(Pick<Axis>(probe.axes, tiling.row_axes))))
    return CeilQuotient(rows, tiling.rows);
  const int64_t all = probe.Length(tiling.row_axes);
  return CeilQuotient(CeilQuotient(all, tiling.rows), CeilQuotient(all, rows));
}

// A slab of a panel stays in the first-level cache while a block of rows, which stays in the
// second, passes over it. Changes nothing if the slab is too large, or threads would have too few
// items.
bool BlockForNearCaches(const NestProbe& probe, int64_t element_bytes, Tiling& tiling) {
  const int64_t terms = Volume(probe.reduction_axes);
  const int64_t panel_bytes = terms * tiling.columns * element_bytes;
  const int64_t passes = CountPasses(probe, CeilQuotient(panel_bytes, kSlabBytes));
  const int64_t rows =
      std::clamp(kCoreCacheBytes / (terms * element_bytes), kLeastBlockRows, kMostBlockRows);
  const int64_t block = RowBlock(probe, tiling, rows);
  const int64_t item_elements = block * tiling.rows * tiling.columns;
  const bool has_items = passes == 1 || probe.Length(probe.free) >= kLeastItems * item_elements;
  if (block < kLeastSlabUses || panel_bytes > passes * kSlabBytes || !has_items) return false;
  tiling.row_block = block;
  tiling.passes = passes;
  tiling.prefetches_panels = true;
  return true;
}

// The right factor is read once, a panel at a time, and all rows that fit in the last level take
// their turn at each panel.
void BlockForFarCaches(const NestProbe& probe, int64_t element_bytes, Tiling& tiling) {
  const int64_t row_bytes = Volume({probe.reduction_axes.back()}) * element_bytes;
  tiling.row_block = RowBlock(probe, tiling, CeilQuotient(kSharedCacheBytes, row_bytes));
  tiling.prefetches_panels = tiling.row_block > 1;
  const int64_t wanted = CeilQuotient(Volume(probe.reduction_axes),
                                      CeilQuotient(kPassBytes, tiling.columns * element_bytes));
  // Passes leave threads fewer items to share, so a panel that is not much too large gets just one.
  if (tiling.prefetches_panels && wanted > 2) tiling.passes = CountPasses(probe, wanted);
}

// The axes, other than the columns, along which a product's right factor stays the same.
std::vector<size_t> RowAxes(const Stages& stages, const NestProbe& probe, const Expr& right) {
  Inliner inliner(stages, probe.ranges);
  const Expr value = inliner.Part(probe.accumulator->stage, right, probe.term_at);
  const std::vector<Expr> expressions = ExpressionsOf(inliner, value);
  std::vector<size_t> axes(probe.free.begin(), probe.free.end() - 1);
  std::erase_if(axes, [&](size_t axis) {
    return std::ranges::any_of(
        expressions, [&](const Expr& each) { return Mentions(each, probe.axes[axis].name); });
  });
  return axes;
}

TilingChoice TileMatrixProduct(const Stages& stages, const NestProbe& probe,
                               const MatrixProduct& product, const Target& target) {
  Tiling tiling{RowAxes(stages, probe, product.right), {probe.free.back()}};
  const TileSize whole{probe.Length(tiling.row_axes), probe.Length(tiling.column_axes)};
  const ProductTypes types{stages[probe.accumulator->stage].dtype, product.right.dtype()};
  const TileSize tile = ChooseRegisterTile(whole, product.group_width, types, target);
  tiling.rows = tile.rows;
  tiling.columns = tile.columns;
  tiling.unrolled_reduction_axes = AxesWithin(probe.reduction_axes, 3);
  tiling.loops_epilogue = probe.epilogue_size > kMaxUnrolledEpilogue;

  const size_t right = stages.Source(product.right);
  const int64_t element_bytes = ByteSize(types.factors);
  const int64_t right_bytes =
      Volume(Pick<Axis>(stages[right].axes, stages.FreeAxes(right))) * element_bytes;
  // A small right factor stays in cache while the rows pass by.
  const bool is_given = stages[right].IsPlaceholder();
  if (is_given && right_bytes > kSlabBytes && BlockForNearCaches(probe, element_bytes, tiling))
    return {tiling, right};
  if (right_bytes > kCoreCacheBytes) BlockForFarCaches(probe, element_bytes, tiling);
  return {tiling, right};
}

Tiling TileAlongReduction(const NestProbe& probe, int64_t lanes) {
  // Several vectors hide the latency of a long sum; a short one would spend more on joining them.
  const bool is_long = Volume({probe.reduction_axes.back()}) >= 16 * lanes;
  return {.reduction_lanes = is_long ? 4 * lanes : lanes};
}

Tiling TileAlongColumns(const NestProbe& probe, int64_t lanes) {
  Tiling tiling;
  auto first = probe.free.end() - 1;
  while (first != probe.free.begin() &&
         AreAdjacent(probe.positions, probe.axes[first[-1]], probe.axes[*first]))
    --first;
  tiling.column_axes.assign(first, probe.free.end());
  tiling.columns = std::min(probe.Length(tiling.column_axes), (probe.accumulator ? 4 : 2) * lanes);

  // Neighbouring windows overlap, so a row of them shares its loads.
  const bool slides = first != probe.free.begin() && probe.reduction_axes.size() > 1;
  if (slides) {
    tiling.row_axes = {first[-1]};
    tiling.rows = std::min<int64_t>(probe.Extent(first[-1]), 7);
    tiling.columns = std::min(tiling.columns, lanes);
  }
  tiling.unrolled_reduction_axes = AxesWithin(probe.reduction_axes, kMaxUnrolledTerms);
  tiling.loops_epilogue = probe.accumulator && probe.epilogue_size > kMaxUnrolledEpilogue;
  tiling.column_block = CeilQuotient(
      kColumnsPerItem, tiling.columns * std::max<int64_t>(Volume(probe.reduction_axes), 1));
  return tiling;
}

}  // namespace

ReductionProbe ProbeReduction(const Stages& stages, size_t stage) {
  if (Volume(stages[stage].axes) == 0) return {};
  const NestProbe probe = ProbeNest(stages, stage);
  if (probe.reduction_axes.empty()) return {};
  return {Volume(probe.reduction_axes), RunsAlongMemory(probe)};
}

TilingChoice ChooseTiling(const Stages& stages, size_t stage, const Target& target) {
  if (Volume(stages[stage].axes) == 0) return {};
  const NestProbe probe = ProbeNest(stages, stage);
  const int64_t lanes = target.vector_bytes / std::max<int64_t>(ByteSize(stages[stage].dtype), 4);

  if (probe.accumulator && Volume(probe.reduction_axes) > 1) {
    const std::optional<MatrixProduct> product = AsMatrixProduct(stages[probe.accumulator->stage]);
    if (product && !probe.free.empty() &&
        probe.accumulator->at.back() == Expr::Variable(probe.axes[probe.free.back()].name)) {
      return TileMatrixProduct(stages, probe, *product, target);
    }
    if (RunsAlongMemory(probe)) return {TileAlongReduction(probe, lanes)};
  }
  return {probe.free.empty() ? Tiling{} : TileAlongColumns(probe, lanes)};
}

}  // namespace granary
