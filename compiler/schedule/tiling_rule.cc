#include "compiler/schedule/tiling_rule.h"

#include <algorithm>

#include "compiler/schedule/inliner.h"
#include "compiler/schedule/matrix_product.h"
#include "compiler/schedule/nest_probe.h"
#include "compiler/schedule/register_tile.h"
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

// Passes leave threads fewer items to share, so a panel that is not much too large gets just one.
int64_t CountPasses(const std::vector<Axis>& axes, int64_t term_bytes) {
  const int64_t wanted = CeilQuotient(Volume(axes), CeilQuotient(kPassBytes, term_bytes));
  if (wanted <= 2 || !StaticExtents(Extents(axes))) return 1;
  const auto first = std::ranges::find_if(axes, [](const Axis& axis) { return axis.extent != 1; });
  return std::min(wanted, Volume({*first}));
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

  // A small right factor stays in cache while the rows pass by. A large one is read once, a panel
  // at a time, and all rows that fit in the last level take their turn at each panel.
  const size_t right = stages.Source(product.right);
  const int64_t element_bytes = ByteSize(types.factors);
  const int64_t right_elements = Volume(Pick<Axis>(stages[right].axes, stages.FreeAxes(right)));
  if (right_elements > kCoreCacheBytes / element_bytes) {
    const int64_t row_tiles = CeilQuotient(whole.rows, tile.rows);
    const int64_t row_bytes = Volume({probe.reduction_axes.back()}) * element_bytes;
    const bool knows_rows =
        StaticExtents(Extents(Pick<Axis>(probe.axes, tiling.row_axes))).has_value();
    tiling.row_block =
        knows_rows
            ? CeilQuotient(row_tiles, CeilQuotient(whole.rows * row_bytes, kSharedCacheBytes))
            : CeilQuotient(kSharedCacheBytes, tile.rows * row_bytes);
    tiling.prefetches_panels = tiling.row_block > 1;
    if (tiling.prefetches_panels && probe.has_one_accumulator)
      tiling.passes = CountPasses(probe.reduction_axes, tile.columns * element_bytes);
  }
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
