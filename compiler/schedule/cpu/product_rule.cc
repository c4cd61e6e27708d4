#include "compiler/schedule/cpu/product_rule.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/summation.h"
#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

// A conservative figure for a core's share of L3.
constexpr int64_t kL3Bytes = int64_t{4} << 20;
// The size of a panel's KC x NR slice in L2, which also holds the next slice as it is prefetched.
constexpr int64_t kL2SliceBytes = int64_t{192} << 10;

// The size of such a slice in L1. This and the five limits below were found by tuning.
constexpr int64_t kL1SliceBytes = int64_t{20} << 10;
// Where a vector is a whole cache line, L2 feeds the micro-kernel fast enough. Fewer K blocks then
// spill the partial sums less often. Twice this size is no faster, and has more rounding error.
constexpr int64_t kStreamedSliceBytes = int64_t{48} << 10;
constexpr int64_t kMinSliceReuses = 4;
constexpr int64_t kMinBlockRows = 72;
constexpr int64_t kMaxBlockRows = 128;
constexpr int64_t kMinWorkItems = 7;
// With this many tiles of rows, the threads have enough work items without dividing the columns.
constexpr int64_t kManyRowTiles = 64;

// A slice serves up to this many rows, so preparing it takes a few percent of their time.
constexpr int64_t kPreparedBlockRows = 256;
// A longer block of codes is split further, so that it does not limit the blocking of K.
constexpr int64_t kMaxBlockTerms = 128;

// One core reads memory fastest in about this many streams.
constexpr int64_t kStreams = 4;

bool LoadsWholeLines(const Target& target) { return target.vector_bytes >= 64; }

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

// K is blocked, so that a KC x NR slice of the packed weights stays in cache for MC rows, which
// stay in L2. Returns false, and changes nothing, if the slice would be too large or too little
// reused, or if the threads would have too few work items.
bool BlockForReuse(const NestProbe& probe, int64_t element_bytes, const Target& target,
                   Tiling& tiling) {
  const int64_t slice_bytes = LoadsWholeLines(target) ? kStreamedSliceBytes : kL1SliceBytes;
  const int64_t terms = Volume(probe.reduction_axes);
  const int64_t panel_bytes = terms * tiling.columns * element_bytes;
  const int64_t k_blocks = CountKBlocks(probe, CeilQuotient(panel_bytes, slice_bytes));
  const int64_t rows = std::clamp(kL2Bytes / (terms * element_bytes), kMinBlockRows, kMaxBlockRows);
  const int64_t block = RowBlock(probe, tiling, rows);
  const int64_t item_elements = block * tiling.rows * tiling.columns;
  const bool has_items = k_blocks == 1 || probe.Length(probe.free) >= kMinWorkItems * item_elements;
  if (block < kMinSliceReuses || panel_bytes > k_blocks * slice_bytes || !has_items) return false;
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

void BlockPlainProduct(const NestProbe& probe, int64_t element_bytes, int64_t right_bytes,
                       bool is_parameter, const Target& target, Tiling& tiling) {
  // A small right factor stays in cache without any blocking.
  if (is_parameter && right_bytes > kL1SliceBytes &&
      BlockForReuse(probe, element_bytes, target, tiling))
    return;
  if (right_bytes > kL2Bytes) {
    BlockForL2(probe, element_bytes, tiling);
  } else if (probe.Length(tiling.row_axes) >= kManyRowTiles * tiling.rows) {
    tiling.column_block = CeilQuotient(probe.Length(tiling.column_axes), tiling.columns);
  }
}

// Each slice stays in L1, and the block of rows in L2 if it can.
void BlockForSlices(const NestProbe& probe, const ProductFacts& facts, Tiling& tiling) {
  const int64_t row_bytes = Volume(probe.reduction_axes) * ByteSize(facts.types.factors);
  // A convolution's windows overlap, so each pixel adds only its channels.
  const int64_t pixel_bytes = Volume({probe.reduction_axes.back()}) * ByteSize(facts.types.factors);
  const int64_t rows = std::clamp(kL2Bytes / pixel_bytes, kMaxBlockRows, kPreparedBlockRows);
  tiling.row_block = RowBlock(probe, tiling, rows);
  tiling.k_blocks = CountKBlocks(probe, CeilQuotient(row_bytes * tiling.columns, kL1SliceBytes));
  tiling.preparation = facts.preparation;
  tiling.prefetches_panels = true;
}

// Finds the groups from the constants by which the decoded factor divides its depth.
TermGroups GroupsOfCodes(const Stages& stages, const NestProbe& probe, const Expr& right) {
  Inliner inliner(stages, probe.ranges);
  const Expr value = inliner.Part(probe.accumulator->stage, right, probe.term_at);
  std::set<int64_t> divisors;
  for (const Expr& expression : ExpressionsOf(inliner, value)) {
    Visit(expression, [&](const Expr& part) {
      if (IsDivision(part.kind()) && part.operand(0) == probe.term_at.back())
        divisors.insert(part.operand(1).AsInteger().value_or(1));
    });
  }
  TermGroups groups;
  for (const int64_t divisor : divisors) {
    if (divisor <= DotLength(DType::kU8)) {
      groups.unrolled_terms = divisor;
    } else if (groups.block_terms == 1) {
      groups.block_terms = divisor > kMaxBlockTerms ? std::gcd(divisor, kMaxBlockTerms) : divisor;
    }
  }
  return groups;
}

// Returns how many products of the factors one instruction, or its stand-in, adds to a lane.
int64_t ChooseDotLength(const NestProbe& probe, const MatrixProduct& product,
                        const Target& target) {
  const DType dtype = product.right.dtype();
  if (!AreDotFactors(product.left.dtype(), dtype) || (!IsByte(dtype) && !target.HasPairDot()))
    return 1;
  const int64_t depth = probe.reduction_axes.back().extent.AsInteger().value_or(1);
  return product.products_per_term > 1 || depth % DotLength(dtype) == 0 ? DotLength(dtype) : 1;
}

Preparation ChoosePreparation(const Stages& stages, const NestProbe& probe,
                              const MatrixProduct& product, int64_t dot_length,
                              const Target& target) {
  const size_t right = stages.Source(product.right);
  if (!probe.has_one_accumulator || product.products_per_term > 1 ||
      !StaticExtents(Extents(stages[right].axes))) {
    return Preparation::kNone;
  }
  if (stages[right].body && stages.schedule.stages[right].placement == Placement::kInline &&
      DecodesParameters(stages, right)) {
    return Preparation::kDecode;
  }
  const bool may_saturate = target.HasPairDot() && !target.HasByteDot() && dot_length > 1 &&
                            product.left.dtype() == DType::kU8 &&
                            product.right.dtype() == DType::kI8;
  return may_saturate ? Preparation::kFindBounds : Preparation::kNone;
}

ProductFacts FactsOf(const Stages& stages, const NestProbe& probe, const MatrixProduct& product,
                     int64_t dot_length, const Target& target) {
  const size_t sum = probe.accumulator->stage;
  ProductFacts facts{.types = {stages[sum].dtype, product.right.dtype(), product.products_per_term},
                     .group_width = product.group_width,
                     .preparation = ChoosePreparation(stages, probe, product, dot_length, target)};
  for (const size_t parameter : ColumnParameters(stages, sum)) {
    const std::vector<Axis>& axes = stages[parameter].axes;
    const bool holds_codes = facts.interleaves.empty();
    // Scales that are one row are the same in any panels.
    if (holds_codes || Volume(axes) > Volume({axes.back()}))
      facts.interleaves[parameter] = holds_codes && axes.size() >= 2 ? dot_length : 1;
  }
  return facts;
}

}  // namespace

TilingChoice TileMatrixProduct(const Stages& stages, const NestProbe& probe,
                               const MatrixProduct& product, const Target& target) {
  Tiling tiling{RowAxes(stages, probe, product.right), {probe.free.back()}};
  tiling.dot_length = ChooseDotLength(probe, product, target);
  const ProductFacts facts = FactsOf(stages, probe, product, tiling.dot_length, target);
  const ProductTypes types = facts.types;
  const TileSize whole{probe.Length(tiling.row_axes), probe.Length(tiling.column_axes)};
  // A weight that other kernels read too may come in their panels, and no tile should straddle two.
  int64_t panel = 0;
  for (const auto& [parameter, interleave] : facts.interleaves)
    panel = std::gcd(panel, stages.PanelsOf(parameter).width);
  const bool follows_panels = panel > 0 && product.group_width >= whole.columns;
  const TileSize tile =
      ChooseRegisterTile(whole, follows_panels ? panel : product.group_width, types, target);
  tiling.rows = tile.rows;
  tiling.columns = tile.columns;
  const bool is_quantized = product.products_per_term > 1;
  tiling.unrolled_reduction_axes = is_quantized ? 0 : InnerAxesWithin(probe.reduction_axes, 3);
  tiling.loops_epilogue = probe.epilogue_size > kMaxUnrolledEpilogue;
  tiling.prefetches_epilogue = probe.Length(probe.free) > kL2Bytes / ByteSize(types.sums);

  const size_t right = stages.Source(product.right);
  const int64_t element_bytes = ByteSize(types.factors);
  const int64_t right_bytes =
      Volume(Pick<Axis>(stages[right].axes, stages.FreeAxes(right))) * element_bytes;
  const bool is_parameter = stages[right].IsPlaceholder();
  // A layer over a sequence may get one token or a thousand. An image rarely has a single pixel.
  const bool may_have_few_rows =
      (is_parameter || facts.preparation == Preparation::kDecode) &&
      stages[right].axes.size() <= 3 && StaticExtents(Extents(stages[right].axes)) &&
      product.group_width == whole.columns && right_bytes > kL1SliceBytes;
  if (may_have_few_rows) {
    const int64_t vectors = CeilQuotient(tile.columns * ByteSize(types.sums), target.vector_bytes);
    // A quarter of the registers are left for the factors, and most of them for a long dot product.
    const int64_t for_sums = target.vector_registers * (is_quantized ? 1 : 3) / 4;
    // Where a vector is a whole cache line, weights come fastest in one stream with a long lead.
    const int64_t streams = LoadsWholeLines(target) ? 1 : kStreams;
    tiling.few_rows_widening = std::clamp<int64_t>(for_sums / vectors, 1, streams);
  }

  if (is_quantized) {
    // A whole panel of such narrow codes fits in L1.
    tiling.row_block = RowBlock(probe, tiling, kMaxBlockRows);
  } else if (facts.preparation != Preparation::kNone) {
    tiling.decoding = GroupsOfCodes(stages, probe, product.right);
    if (whole.rows > tile.rows) BlockForSlices(probe, facts, tiling);
  } else {
    BlockPlainProduct(probe, element_bytes, right_bytes, is_parameter, target, tiling);
  }
  return {tiling, facts};
}

}  // namespace granary
