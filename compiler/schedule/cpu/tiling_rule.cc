#include "compiler/schedule/cpu/tiling_rule.h"

#include <algorithm>

#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/nest_probe.h"
#include "compiler/schedule/cpu/product_rule.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kMaxUnrolledTerms = 9;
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
void TileWindows(const NestProbe& probe, size_t width_axis, int64_t columns, Tiling& tiling) {
  TakeRows(probe, width_axis, kWindowsPerTile, tiling);
  tiling.columns = std::min(tiling.columns, columns);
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

Tiling TileAlongColumns(const NestProbe& probe, int64_t lanes, const Target& target) {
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
  // A global pool has one window in each image, so the axis before its channels is the batch.
  const bool has_width = has_rows && first[-1] > 0 && first[-1] + 1 == *first;
  if (has_width && probe.reduction_axes.size() > 1) {
    TileWindows(probe, first[-1], lanes * (target.vector_registers / 16), tiling);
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

  if (probe.accumulator) {
    const std::optional<MatrixProduct> product = AsMatrixProduct(stages[probe.accumulator->stage]);
    const int64_t terms = Volume(probe.reduction_axes);
    if (product && terms > (product->products_per_term > 1 ? 0 : 1) && !probe.free.empty() &&
        probe.accumulator->at.back() == Expr::Variable(probe.axes[probe.free.back()].name)) {
      return TileMatrixProduct(stages, probe, *product, target);
    }
    if (terms > 1 && ReducesContiguousAxis(probe)) return {TileAlongReduction(probe, lanes)};
  }
  return {probe.free.empty() ? Tiling{} : TileAlongColumns(probe, lanes, target)};
}

}  // namespace granary
