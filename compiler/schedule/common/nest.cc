#include "compiler/schedule/common/nest.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/matrix_product.h"
#include "compiler/schedule/common/panel_slice.h"
#include "compiler/schedule/common/tile.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// The tile sizes for the tail of a symbolic extent, in ascending order. There are few, because each
// is another copy of the micro-kernel.
constexpr std::array<int64_t, 3> kTailTiles{1, 4, 16};
// With fewer rows than this, a product runs its second version.
constexpr int64_t kFewRows = kTailTiles[1];

// Some axes of a stage, flattened into one, and cut into tiles and blocks of tiles.
struct TiledDimension {
  std::vector<size_t> axes;
  Shape shape;
  Expr length;
  int64_t tile;
  Expr whole_tiles;
  Expr rest;
  Expr block;
  Expr blocks;
  int64_t least_length = 0;

  static TiledDimension Of(const Operation& stage, const std::vector<size_t>& axes, int64_t tile,
                           int64_t block) {
    const Shape shape = Extents(Pick<Axis>(stage.axes, axes));
    const Expr length = ElementCount(shape);
    const Expr tiles = CeilDiv(length, tile);
    const Expr blocks = Simplify(CeilDiv(tiles, block));
    // The rules choose blocks that come out nearly equal, but cannot for a symbolic length.
    const Expr even = length.AsInteger() ? tiles : CeilDiv(tiles, Max(blocks, 1));
    return {.axes = axes,
            .shape = shape,
            .length = length,
            .tile = tile,
            .whole_tiles = Simplify(FloorDiv(length, tile)),
            .rest = Simplify(FloorMod(length, tile)),
            .block = block == 1 ? 1 : Simplify(Min(block, even)),
            .blocks = blocks};
  }

  // Returns how many positions a block can span, counting tail tiles at their unshifted positions.
  Expr BlockCapacity() const { return Simplify((block + (rest.AsInteger() ? 0 : 1)) * tile); }

  void SetIndices(const Expr& position, std::vector<Expr>& at) const {
    const std::vector<Expr> indices = Unflatten(position, shape);
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = indices[i];
  }
};

// The part of a dimension that one tile covers.
struct TileRange {
  Expr first;
  int64_t length;
  Expr unshifted = first;  // Where it would start if it were not shifted inwards.
  // If `gap` is not 0, the tile consists of runs of `run` positions, with so many between them.
  int64_t run = 1;
  int64_t gap = 0;

  Expr At(const Expr& index) const {
    return gap == 0 ? first + index : first + index + (FloorDiv(index, run) * gap);
  }
};

// Builds the tail of a dimension, which follows its whole tiles. A symbolic tail uses the largest
// of kTailTiles that fits in the dimension.
Result<Block> BuildTail(
    const TiledDimension& dimension, const std::string& name, const Ranges& ranges,
    const std::function<Result<Block>(const TileRange&, const Ranges&)>& build) {
  const Expr done = dimension.whole_tiles * dimension.tile;
  if (const std::optional<int64_t> rest = dimension.rest.AsInteger())
    return build({done, *rest}, ranges);

  Block code;
  for (const int64_t tile : kTailTiles) {
    if (tile >= dimension.tile) break;
    const bool always_fits = tile <= std::max<int64_t>(dimension.least_length, 1);
    For loop{LoopKind::kSerial, name + "_piece", Simplify(CeilDiv(dimension.rest, tile))};
    Ranges inside = ranges;
    inside.DeclareCounter(loop.variable, loop.extent);
    const Expr unshifted = done + Expr::Variable(loop.variable) * tile;
    Expr first = tile > 1 ? Min(unshifted, Max(dimension.length - tile, 0)) : unshifted;
    first = NameIndex("first_" + name, first, inside, loop.body);
    loop.body.append_range(GRANARY_TRY(build({first, tile, unshifted}, inside)));
    Block pieces{std::move(loop)};
    if (!always_fits)
      pieces = {If{LessEqual(tile, dimension.length), std::move(pieces), std::move(code)}};
    code = std::move(pieces);
  }
  return code;
}

// Writes the code for one tile, as BuildTile does.
using TileWriter = std::function<Result<Block>(const Stages&, const Tile&, const Tiling&)>;

class NestBuilder {
 public:
  NestBuilder(const Stages& stages, size_t stage, const Tiling& tiling,
              const std::vector<Expr>& outer, int64_t least_rows = 0, int64_t streams = 1)
      : stages_(stages),
        streams_(streams),
        stage_(stage),
        tiling_(tiling),
        rows_(TiledDimension::Of(stages[stage], tiling_.row_axes, tiling_.rows, tiling_.row_block)),
        columns_(TiledDimension::Of(stages[stage], tiling_.column_axes, tiling_.columns,
                                    tiling_.column_block)) {
    rows_.least_length = least_rows;
    for (const std::optional<size_t> outer_axis : stages.OuterAxesOf(stage))
      at_.push_back(outer_axis ? outer[*outer_axis] : 0);
  }

  Result<For> Run(Ranges ranges) {
    std::vector<size_t> batch_axes = stages_.FreeAxes(stage_);
    std::erase_if(batch_axes, [&](size_t axis) {
      return std::ranges::contains(rows_.axes, axis) || std::ranges::contains(columns_.axes, axis);
    });
    const TiledDimension batch = TiledDimension::Of(stages_[stage_], batch_axes, 1, 1);

    const bool is_k_blocked = tiling_.k_blocks > 1 || tiling_.preparation != Preparation::kNone;
    const Shape counts{batch.blocks, rows_.blocks, columns_.blocks, is_k_blocked ? 1 : rows_.block};
    For loop{LoopKind::kSerial, "item", ElementCount(counts)};
    ranges.DeclareCounter(loop.variable, loop.extent);
    // The simplifier could not tell that a division by all the other, symbolic, counts gives 0.
    const auto first = std::find_if(counts.begin(), counts.end() - 1,
                                    [](const Expr& count) { return count != 1; });
    std::vector<Expr> item(first - counts.begin());
    item.append_range(Unflatten(Expr::Variable(loop.variable), {first, counts.end()}));
    batch.SetIndices(NameIndex("batch", item[0], ranges, loop.body), at_);
    column_block_ = NameIndex("column_block", item[2], ranges, loop.body);
    row_block_ = NameIndex("row_block", item[1], ranges, loop.body);
    index_in_block_ = NameIndex("turn", item[3], ranges, loop.body);
    loop.body.append_range(GRANARY_TRY(is_k_blocked ? BuildKBlocks(ranges) : BuildRows(ranges)));
    return loop;
  }

 private:
  // In the loop IR, "pass" counts the K blocks, "turn" counts the tiles in a block of rows, and
  // "waiting_sums" holds the partial sums. See nest.h before renaming them.
  Result<Block> BuildKBlocks(Ranges ranges) {
    const Operation& operation = stages_[stage_];
    Inliner probe(stages_, RangesOf(operation));
    probe.Element(stage_, Variables(operation.axes));
    if (probe.accumulators.size() != 1 ||
        Volume(stages_[probe.accumulators.front().stage].reduction->axes) < 2) {
      return Fail("K blocking needs a nest with one reduction, of several terms");
    }
    const Operation& reduce = stages_[probe.accumulators.front().stage];
    partial_sums_ = {"waiting_sums", reduce.dtype,
                     Simplify(rows_.BlockCapacity() * columns_.BlockCapacity())};
    Block code;
    if (tiling_.k_blocks > 1) code.emplace_back(Allocate{Memory::kThreadScratch, partial_sums_});

    k_block_ = Expr::Variable("pass");
    ranges.DeclareCounter(k_block_.name(), tiling_.k_blocks);
    For over_k_blocks{LoopKind::kSerial, k_block_.name(), tiling_.k_blocks};
    if (tiling_.preparation != Preparation::kNone) {
      if (!CanPrepareSlices(reduce, probe.accumulators.front().at))
        return Fail("only a product's right factor can be prepared, for rows that share it");
      code.emplace_back(Allocate{Memory::kThreadScratch, PanelSlice::Scratch(reduce, tiling_)});
      over_k_blocks.body = GRANARY_TRY(BuildColumns(PrepareSlice, {0, 1}, ranges));
    }
    index_in_block_ = Expr::Variable("turn");
    ranges.DeclareCounter(index_in_block_.name(), rows_.block);
    over_k_blocks.body.emplace_back(For{LoopKind::kSerial, index_in_block_.name(), rows_.block,
                                        GRANARY_TRY(BuildRows(ranges))});
    code.emplace_back(std::move(over_k_blocks));
    return code;
  }

  // `at` has the reduction's indices, in the variables of the stage's axes.
  bool CanPrepareSlices(const Operation& reduce, const std::vector<Expr>& at) const {
    if (!PanelSlice::Suits(reduce, tiling_) || std::ranges::any_of(at, IsIndirect) ||
        !columns_.rest.AsInteger())
      return false;
    Bindings own;
    for (size_t axis = 0; axis < at.size(); ++axis) own[reduce.axes[axis].name] = at[axis];
    const Expr right = Substitute(AsMatrixProduct(reduce).value().right, own);
    return std::ranges::none_of(
        rows_.axes, [&](size_t axis) { return Mentions(right, stages_[stage_].axes[axis].name); });
  }

  Result<Block> BuildRows(Ranges ranges) const {
    Block code;
    const Expr row_tile =
        NameIndex("row_tile", row_block_ * rows_.block + index_in_block_, ranges, code);
    if (rows_.whole_tiles != 0) {
      const Ranges inside = Narrowed(ranges, row_tile, rows_.whole_tiles);
      AppendIf(Less(row_tile, rows_.whole_tiles), ranges,
               GRANARY_TRY(BuildColumns(BuildTile, {row_tile * rows_.tile, rows_.tile}, inside)),
               code);
    }
    if (rows_.rest != 0) {
      const auto build = std::bind_front(&NestBuilder::BuildColumns, this, TileWriter(BuildTile));
      AppendIf(Equal(row_tile, rows_.whole_tiles), ranges,
               GRANARY_TRY(BuildTail(rows_, "row", ranges, build)), code);
    }
    return code;
  }

  static Ranges Narrowed(Ranges ranges, const Expr& index, const Expr& extent) {
    if (index.kind() == ExprKind::kVariable) ranges.DeclareCounter(index.name(), extent);
    return ranges;
  }

  // The whole tiles' columns are divided among the streams, and each tile takes the next few of
  // every stream.
  TileRange WholeColumns(const Expr& tile) const {
    if (streams_ == 1) return {tile * columns_.tile, columns_.tile};
    const int64_t run = columns_.tile / streams_;
    return {.first = tile * run,
            .length = columns_.tile,
            .run = run,
            .gap = (*columns_.whole_tiles.AsInteger() - 1) * run};
  }

  Result<Block> BuildColumns(const TileWriter& write, const TileRange& rows,
                             const Ranges& ranges) const {
    Block code;
    if (columns_.whole_tiles != 0) {
      const Expr first = column_block_ * columns_.block;
      const Expr count = Simplify(Min(columns_.block, columns_.whole_tiles - first), ranges);
      For loop{LoopKind::kSerial, "step", count};
      Ranges inside = ranges;
      inside.DeclareCounter(loop.variable, count);
      const Expr column_tile =
          NameIndex("column_tile", first + Expr::Variable(loop.variable), inside, loop.body);
      inside = Narrowed(inside, column_tile, columns_.whole_tiles);
      loop.body.append_range(
          GRANARY_TRY(BuildTileAt(write, rows, WholeColumns(column_tile), inside)));
      code.emplace_back(std::move(loop));
    }
    if (columns_.rest != 0) {
      const auto build = std::bind_front(&NestBuilder::BuildTileAt, this, write, rows);
      AppendIf(Equal(column_block_, columns_.blocks - 1), ranges,
               GRANARY_TRY(BuildTail(columns_, "column", ranges, build)), code);
    }
    return code;
  }

  Result<Block> BuildTileAt(const TileWriter& write, const TileRange& rows,
                            const TileRange& columns, const Ranges& ranges) const {
    const auto at = [&](const Expr& row, const Expr& column) {
      std::vector<Expr> indices = at_;
      rows_.SetIndices(rows.At(row), indices);
      columns_.SetIndices(columns.At(column), indices);
      return indices;
    };
    const auto partial_sum = [&](const Expr& row, const Expr& column) {
      const Expr down = rows.unshifted + row - row_block_ * rows_.block * rows_.tile;
      const Expr across =
          columns.unshifted + column - column_block_ * columns_.block * columns_.tile;
      return Expr::Load(partial_sums_.name, partial_sums_.dtype,
                        {down * columns_.BlockCapacity() + across});
    };
    return write(stages_,
                 {stage_, rows.length, columns.length, at, index_in_block_, rows_.block, k_block_,
                  partial_sum, ranges},
                 tiling_);
  }

  const Stages& stages_;
  int64_t streams_;
  size_t stage_;
  const Tiling& tiling_;
  TiledDimension rows_;
  TiledDimension columns_;
  std::vector<Expr> at_;  // The indices on the outer axes and the batch axes.
  Expr row_block_;
  Expr column_block_;
  Expr index_in_block_;
  Expr k_block_;
  Buffer partial_sums_{};
};

// With so few rows, no weight is reused from the cache. A tile needs more columns to have enough
// independent sums, and a core reads several streams faster than one.
Tiling ForFewRows(const Tiling& tiling) {
  return {.row_axes = tiling.row_axes,
          .column_axes = tiling.column_axes,
          .columns = tiling.columns * tiling.few_rows_widening,
          .row_block = kFewRows - 1,
          .unrolled_reduction_axes = tiling.unrolled_reduction_axes,
          .prefetches_streams = true,
          .dot_length = tiling.dot_length,
          .decoding = tiling.decoding};
}

// Whether each tile reads one whole panel. A stream of such tiles then reads memory in order.
bool FollowsPanels(const Stages& stages, size_t stage, const Tiling& tiling) {
  return StaticExtents(Extents(Pick<Axis>(stages[stage].axes, tiling.column_axes))) &&
         std::ranges::contains(stages.schedule.variant.panels, tiling.columns, &Panels::width);
}

// A term that is a long dot product counts once for each of its instructions.
int64_t StepsPerTerm(const Operation& operation) {
  const std::optional<Expr> dot = operation.body.and_then(DotIn);
  return dot ? CeilQuotient(std::ssize(dot->operands()) / 2, DotLength(dot->operand(1).dtype()))
             : 1;
}

}  // namespace

Expr HasFewRows(const std::vector<Axis>& axes, const Tiling& tiling) {
  const Expr rows = ElementCount(Extents(Pick<Axis>(axes, tiling.row_axes)));
  return tiling.few_rows_widening <= 0 || rows.AsInteger() ? 0 : Less(rows, kFewRows);
}

Result<For> BuildNest(const Stages& stages, size_t stage, const std::vector<Expr>& outer,
                      const Ranges& ranges) {
  const Tiling& tiling = stages.schedule.stages[stage].tiling;
  const Expr are_few = HasFewRows(stages[stage].axes, tiling);
  if (are_few.AsInteger() == 0) return NestBuilder(stages, stage, tiling, outer).Run(ranges);

  const Tiling wide = ForFewRows(tiling);
  const int64_t streams = FollowsPanels(stages, stage, tiling) ? tiling.few_rows_widening : 1;
  For few = GRANARY_TRY(NestBuilder(stages, stage, wide, outer, 0, streams).Run(ranges));
  For many = GRANARY_TRY(NestBuilder(stages, stage, tiling, outer, kFewRows).Run(ranges));
  return For{LoopKind::kSerial,
             many.variable,
             Select(are_few, few.extent, many.extent),
             {If{are_few, std::move(few.body), std::move(many.body)}}};
}

Expr StepsUpTo(const TensorProgram& program, size_t stage) {
  // Each factor is capped, so that the product cannot overflow.
  const auto capped = [](const std::vector<Axis>& axes) -> Expr {
    const Shape shape = Extents(axes);
    return Min(StaticExtents(shape) ? Volume(axes) : ElementCount(shape), kParallelSteps);
  };
  std::map<Expr, int64_t> counts;
  for (const Operation& each : std::span(program.operations).first(stage + 1)) {
    if (each.IsPlaceholder()) continue;
    counts[capped(each.axes) * (each.reduction ? capped(each.reduction->axes) : 1)] +=
        StepsPerTerm(each);
  }
  Expr steps;
  for (const auto& [term, count] : counts) steps = steps + (term * count);
  return Simplify(steps);
}

For InParallel(For loop, const Expr& steps) {
  const Expr is_small = Simplify(Less(steps, kParallelSteps));
  if (is_small.AsInteger()) return {LoopKind::kParallel, loop.variable, loop.extent, loop.body};
  // Either one chunk has all the iterations, or each has one.
  const Expr chunk = Expr::Variable(loop.variable + "_chunk");
  const Expr within = Expr::Variable(loop.variable + "_in_chunk");
  loop.body.insert(loop.body.begin(), Let{loop.variable, chunk + within});
  For inner{LoopKind::kSerial, within.name(), Select(is_small, loop.extent, 1),
            std::move(loop.body)};
  return {LoopKind::kParallel, chunk.name(), Select(is_small, 1, loop.extent), {std::move(inner)}};
}

void AppendIf(const Expr& condition, const Ranges& ranges, Block then, Block& code) {
  const Expr simplified = Simplify(condition, ranges);
  if (!simplified.AsInteger()) {
    code.emplace_back(If{simplified, std::move(then)});
  } else if (simplified.AsInteger() == 1) {
    code.append_range(std::move(then));
  }
}

Expr NameIndex(const std::string& name, const Expr& index, Ranges& ranges, Block& code) {
  Expr value = Simplify(index, ranges);
  if (value.kind() == ExprKind::kConstant || value.kind() == ExprKind::kVariable) return value;
  ranges.DeclareValue(name, value);
  code.emplace_back(Let{name, value});
  return Expr::Variable(name);
}

}  // namespace granary
