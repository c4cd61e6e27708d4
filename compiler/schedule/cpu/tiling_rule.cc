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

// Conservative figures for what stays in a core's L2 next to the data that streams through it, and
// for the core's share of L3.
constexpr int64_t kL2Bytes = int64_t{256} << 10;
constexpr int64_t kL3Bytes = int64_t{4} << 20;
// The size of a panel's KC x NR slice in L2, which also holds the next slice as it is prefetched.
constexpr int64_t kL2SliceBytes = int64_t{192} << 10;

// The size of such a slice in L1. This and the four limits below were found by tuning.
constexpr int64_t kL1SliceBytes = int64_t{20} << 10;
constexpr int64_t kMinSliceReuses = 4;
constexpr int64_t kMinBlockRows = 72;
constexpr int64_t kMaxBlockRows = 128;
constexpr int64_t kMinWorkItems = 7;
// With this many tiles of rows, the threads have enough work items without dividing the columns.
constexpr int64_t kManyRowTiles = 64;

constexpr int64_t kMaxUnrolledTerms = 9;
constexpr int64_t kMaxUnrolledEpilogue = 6;  // In operations on one element.
constexpr int64_t kColumnsPerItem = 4096;
// A tile with a loop over this many rows reads whole cache lines of a transposed f32 operand.
constexpr int64_t kLoopedRows = 16;
constexpr int64_t kStreamLength = 512;
// This many sums fit in 16 registers beside a row of the filter, and 7 divides the usual widths.
constexpr int64_t kWindowsPerTile = 7;
constexpr int64_t kMinSplitWidth = 32;

// Whether the two axes can be fused, because every access strides over them as over one axis.
bool AreAdjacent(const std::vector<Expr>& positions, const Axis& outer, const Axis& inner) {
  return std::ranges::all_of(positions, [&](const Expr& position) {
    const auto after = [&](const Axis& axis, const Expr& steps) {
      return Simplify(Substitute(position, {{axis.name, Expr::Variable(axis.name) + steps}}));
    };
    return after(outer, 1) == after(inner, inner.extent);
  });
}

// Returns up to `wanted` blocks, as far as the first reduction axis that is longer than 1 allows.
// Each block is one more addition to the partial sums, so accuracy limits their number too.
int64_t CountKBlocks(const NestProbe& probe, int64_t wanted) {
  const std::vector<Axis>& axes = probe.reduction_axes;
  if (!probe.has_one_accumulator || !StaticExtents(Extents(axes))) return 1;
  const auto first = std::ranges::find_if(axes, [](const Axis& axis) { return axis.extent != 1; });
  return std::min({wanted, Volume({*first}), kMaxRunningAdditions});
}

// Returns the tiles in a block of about `rows` rows, adjusted so that the blocks are nearly equal.
int64_t RowBlock(const NestProbe& probe, const Tiling& tiling, int64_t rows) {
  if (!StaticExtents(Extents(Pick<Axis>(probe.axes, tiling.row_axes))))
    return CeilQuotient(rows, tiling.rows);
  const int64_t all = probe.Length(tiling.row_axes);
  return CeilQuotient(CeilQuotient(all, tiling.rows), CeilQuotient(all, rows));
}

// K is blocked, so that a KC x NR slice of the packed weights stays in L1 for MC rows, which stay
// in L2. Returns false, and changes nothing, if the slice would be too large or too little reused,
// or if the threads would have too few work items.
bool BlockForL1(const NestProbe& probe, int64_t element_bytes, Tiling& tiling) {
  const int64_t terms = Volume(probe.reduction_axes);
  const int64_t panel_bytes = terms * tiling.columns * element_bytes;
  const int64_t k_blocks = CountKBlocks(probe, CeilQuotient(panel_bytes, kL1SliceBytes));
  const int64_t rows = std::clamp(kL2Bytes / (terms * element_bytes), kMinBlockRows, kMaxBlockRows);
  const int64_t block = RowBlock(probe, tiling, rows);
  const int64_t item_elements = block * tiling.rows * tiling.columns;
  const bool has_items = k_blocks == 1 || probe.Length(probe.free) >= kMinWorkItems * item_elements;
  if (block < kMinSliceReuses || panel_bytes > k_blocks * kL1SliceBytes || !has_items) return false;
  tiling.row_block = block;
  tiling.k_blocks = k_blocks;
  tiling.prefetches_panels = true;
  return true;
}

// The right factor is read from memory once, and each panel stays in L2 for as many rows as fit in
// L3.
void BlockForL2(const NestProbe& probe, int64_t element_bytes, Tiling& tiling) {
  const int64_t row_bytes = Volume({probe.reduction_axes.back()}) * element_bytes;
  tiling.row_block = RowBlock(probe, tiling, CeilQuotient(kL3Bytes, row_bytes));
  tiling.prefetches_panels = tiling.row_block > 1;
  const int64_t wanted = CeilQuotient(Volume(probe.reduction_axes),
                                      CeilQuotient(kL2SliceBytes, tiling.columns * element_bytes));
  // Blocking K leaves the threads fewer work items, so a panel may be up to twice too large.
  if (tiling.prefetches_panels && wanted > 2) tiling.k_blocks = CountKBlocks(probe, wanted);
}

// Returns the axes that can be the rows of a product: those on which its right factor does not
// depend.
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
  // A weight that other kernels read too may come in their panels, and no tile should straddle two.
  const size_t right = stages.Source(product.right);
  const int64_t panel = stages.PanelWidth(right);
  const bool follows_panels = panel > 0 && product.group_width >= whole.columns;
  const TileSize tile =
      ChooseRegisterTile(whole, follows_panels ? panel : product.group_width, types, target);
  tiling.rows = tile.rows;
  tiling.columns = tile.columns;
  tiling.unrolled_reduction_axes = InnerAxesWithin(probe.reduction_axes, 3);
  tiling.loops_epilogue = probe.epilogue_size > kMaxUnrolledEpilogue;
  tiling.prefetches_epilogue = probe.Length(probe.free) > kL2Bytes / ByteSize(types.sums);

  const int64_t element_bytes = ByteSize(types.factors);
  const int64_t right_bytes =
      Volume(Pick<Axis>(stages[right].axes, stages.FreeAxes(right))) * element_bytes;
  const bool is_parameter = stages[right].IsPlaceholder();
  // A layer over a sequence may get one token or a thousand. An image rarely has a single pixel.
  const bool may_have_few_rows = is_parameter && stages[right].axes.size() <= 3 &&
                                 StaticExtents(Extents(stages[right].axes)) &&
                                 product.group_width == whole.columns &&
                                 right_bytes > kL1SliceBytes;
  if (may_have_few_rows) {
    const int64_t lanes = target.vector_bytes / ByteSize(types.sums);
    tiling.few_rows_widening = CeilQuotient(4 * lanes, tile.columns);
  }
  // A small right factor stays in cache without any blocking.
  if (is_parameter && right_bytes > kL1SliceBytes && BlockForL1(probe, element_bytes, tiling))
    return {tiling, right};
  if (right_bytes > kL2Bytes) {
    BlockForL2(probe, element_bytes, tiling);
  } else if (whole.rows >= kManyRowTiles * tile.rows) {
    tiling.column_block = CeilQuotient(whole.columns, tile.columns);
  }
  return {tiling, right};
}

Tiling TileAlongReduction(const NestProbe& probe, int64_t lanes) {
  // Several accumulators hide the latency of a long sum. A short one would lose more in adding
  // them.
  const bool is_long = Volume({probe.reduction_axes.back()}) >= 16 * lanes;
  return {.reduction_lanes = is_long ? 4 * lanes : lanes};
}

// Returns the free axis along which some load is contiguous, though it is not along the last one.
std::optional<size_t> TransposedAxis(const NestProbe& probe) {
  for (const Expr& position : probe.positions) {
    const auto stride = [&](size_t axis) { return Stride(position, probe.axes[axis].name); };
    const std::optional<int64_t> across = stride(probe.free.back());
    if (across == 0 || across == 1) continue;
    const auto found = std::ranges::find(probe.free, 1, stride);
    if (found != probe.free.end()) return *found;
  }
  return std::nullopt;
}

void TakeRows(const NestProbe& probe, size_t axis, int64_t most, Tiling& tiling) {
  tiling.row_axes = {axis};
  tiling.rows = std::min(probe.Extent(axis), most);
}

// Adjacent windows of a depthwise convolution or a pool overlap, so a tile of them shares loads.
void TileWindows(const NestProbe& probe, size_t width_axis, int64_t lanes, Tiling& tiling) {
  TakeRows(probe, width_axis, kWindowsPerTile, tiling);
  tiling.columns = std::min(tiling.columns, lanes);
  // In a narrow image most tiles touch the padding. A single row has no padding above or below.
  const Expr& width = probe.axes[width_axis].extent;
  const bool is_narrow = width.AsInteger().value_or(kMinSplitWidth) < kMinSplitWidth;
  const bool has_height = width_axis != probe.free.front();
  tiling.splits_interior &= !(is_narrow && has_height);
}

// A tile has a stream of reads for each column, which the next tiles continue for 2 KB.
void TileTranspose(const NestProbe& probe, size_t across, int64_t lanes, Tiling& tiling) {
  TakeRows(probe, across, kLoopedRows, tiling);
  tiling.loops_epilogue = true;
  tiling.columns = std::min(tiling.columns, lanes);
  tiling.row_block = kStreamLength / kLoopedRows;
  tiling.column_block = CeilQuotient(kLoopedRows, tiling.rows);
}

Tiling TileAlongColumns(const NestProbe& probe, int64_t lanes) {
  Tiling tiling{.splits_interior = !probe.accumulator || probe.has_one_accumulator};
  auto first = probe.free.end() - 1;
  while (first != probe.free.begin() &&
         AreAdjacent(probe.positions, probe.axes[first[-1]], probe.axes[*first]))
    --first;
  tiling.column_axes.assign(first, probe.free.end());
  const int64_t length = probe.Length(tiling.column_axes);
  tiling.columns = std::min(length, (probe.accumulator ? 4 : 2) * lanes);
  tiling.unrolled_reduction_axes = InnerAxesWithin(probe.reduction_axes, kMaxUnrolledTerms);
  tiling.loops_epilogue = probe.accumulator && probe.epilogue_size > kMaxUnrolledEpilogue;
  const int64_t terms = std::max<int64_t>(Volume(probe.reduction_axes), 1);

  const bool has_rows = first != probe.free.begin();
  if (has_rows && probe.reduction_axes.size() > 1) {
    TileWindows(probe, first[-1], lanes, tiling);
  } else if (probe.accumulator) {
    // Each term of a tile is in another row of the operand, and perhaps on another page.
    tiling.prefetches_terms = length > tiling.columns && terms > kL2Bytes / 4 / length;
  } else if (const std::optional<size_t> across = TransposedAxis(probe);
             across && *across < *first) {
    TileTranspose(probe, *across, lanes, tiling);
    return tiling;
  } else if (has_rows && length <= 4 * lanes) {
    // Finding a work item's indices would take longer than such a short row.
    TakeRows(probe, first[-1], kLoopedRows, tiling);
    tiling.loops_epilogue = true;
  }
  tiling.column_block = CeilQuotient(kColumnsPerItem, tiling.columns * terms);
  return tiling;
}

}  // namespace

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
    if (ReducesContiguousAxis(probe)) return {TileAlongReduction(probe, lanes)};
  }
  return {probe.free.empty() ? Tiling{} : TileAlongColumns(probe, lanes)};
}

}  // namespace granary
