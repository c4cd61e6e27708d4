#include "compiler/schedule/nest.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "compiler/schedule/tile.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Rising, and far apart, because each is another copy of the code.
constexpr std::array<int64_t, 3> kLeftoverTiles{1, 4, 16};

// Some axes of a stage, flattened into one, and cut into tiles and blocks of tiles.
struct Direction {
  std::vector<size_t> axes;
  Shape shape;
  Expr length;
  int64_t tile;
  Expr whole_tiles;
  Expr rest;
  Expr block;
  Expr blocks;

  static Direction Of(const Operation& stage, const std::vector<size_t>& axes, int64_t tile,
                      int64_t block) {
    const Shape shape = Extents(Pick<Axis>(stage.axes, axes));
    const Expr length = ElementCount(shape);
    const Expr tiles = CeilDiv(length, tile);
    return {.axes = axes,
            .shape = shape,
            .length = length,
            .tile = tile,
            .whole_tiles = Simplify(FloorDiv(length, tile)),
            .rest = Simplify(FloorMod(length, tile)),
            .block = Simplify(Min(block, tiles)),
            .blocks = Simplify(CeilDiv(tiles, block))};
  }

  void Place(const Expr& position, std::vector<Expr>& at) const {
    const std::vector<Expr> indices = Unflatten(position, shape);
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = indices[i];
  }
};

// The part of a direction that one tile covers.
struct Span {
  Expr first;
  int64_t length;
};

// Covers what the whole tiles of a direction leave over.
Result<Block> BuildLeftover(const Direction& direction, const std::string& name,
                            const Ranges& ranges,
                            const std::function<Result<Block>(const Span&, const Ranges&)>& build) {
  const Expr done = direction.whole_tiles * direction.tile;
  if (const std::optional<int64_t> rest = direction.rest.AsInteger())
    return build({done, *rest}, ranges);

  Block code;
  for (const int64_t tile : kLeftoverTiles) {
    if (tile >= direction.tile) break;
    For loop{LoopKind::kSerial, name + "_piece", Simplify(CeilDiv(direction.rest, tile))};
    Ranges inside = ranges;
    inside.DeclareCounter(loop.variable, loop.extent);
    Expr first = done + Expr::Variable(loop.variable) * tile;
    if (tile > 1) first = Min(first, Max(direction.length - tile, 0));
    first = NameIndex("first_" + name, first, inside, loop.body);
    loop.body.append_range(GRANARY_TRY(build({first, tile}, inside)));
    Block pieces{std::move(loop)};
    if (tile > 1)
      pieces = {If{LessEqual(tile, direction.length), std::move(pieces), std::move(code)}};
    code = std::move(pieces);
  }
  return code;
}

class NestBuilder {
 public:
  NestBuilder(const Stages& stages, size_t stage, const std::vector<Expr>& outer)
      : stages_(stages),
        stage_(stage),
        tiling_(stages.schedule.stages[stage].tiling),
        rows_(Direction::Of(stages[stage], tiling_.row_axes, tiling_.rows, tiling_.row_block)),
        columns_(Direction::Of(stages[stage], tiling_.column_axes, tiling_.columns,
                               tiling_.column_block)) {
    for (const std::optional<size_t> pin : stages.PinsOf(stage))
      at_.push_back(pin ? outer[*pin] : 0);
  }

  Result<For> Run(Ranges ranges) {
    std::vector<size_t> batch_axes = stages_.FreeAxes(stage_);
    std::erase_if(batch_axes, [&](size_t axis) {
      return std::ranges::contains(rows_.axes, axis) || std::ranges::contains(columns_.axes, axis);
    });
    const Direction batch = Direction::Of(stages_[stage_], batch_axes, 1, 1);

    const Shape counts{batch.blocks, rows_.blocks, columns_.blocks, rows_.block};
    For loop{LoopKind::kSerial, "item", ElementCount(counts)};
    ranges.DeclareCounter(loop.variable, loop.extent);
    const std::vector<Expr> item = Unflatten(Expr::Variable(loop.variable), counts);
    batch.Place(NameIndex("batch", item[0], ranges, loop.body), at_);
    column_block_ = NameIndex("column_block", item[2], ranges, loop.body);
    turn_ = NameIndex("turn", item[3], ranges, loop.body);
    const Expr row_tile = NameIndex("row_tile", item[1] * rows_.block + turn_, ranges, loop.body);

    if (rows_.whole_tiles != 0) {
      const Ranges inside = Narrowed(ranges, row_tile, rows_.whole_tiles);
      AppendIf(Less(row_tile, rows_.whole_tiles), ranges,
               GRANARY_TRY(BuildColumns({row_tile * rows_.tile, rows_.tile}, inside)), loop.body);
    }
    if (rows_.rest != 0) {
      const auto build = std::bind_front(&NestBuilder::BuildColumns, this);
      AppendIf(Equal(row_tile, rows_.whole_tiles), ranges,
               GRANARY_TRY(BuildLeftover(rows_, "row", ranges, build)), loop.body);
    }
    return loop;
  }

 private:
  static Ranges Narrowed(Ranges ranges, const Expr& index, const Expr& extent) {
    if (index.kind() == ExprKind::kVariable) ranges.DeclareCounter(index.name(), extent);
    return ranges;
  }

  Result<Block> BuildColumns(const Span& rows, const Ranges& ranges) const {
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
          GRANARY_TRY(BuildOne(rows, {column_tile * columns_.tile, columns_.tile}, inside)));
      code.emplace_back(std::move(loop));
    }
    if (columns_.rest != 0) {
      const auto build = std::bind_front(&NestBuilder::BuildOne, this, rows);
      AppendIf(Equal(column_block_, columns_.blocks - 1), ranges,
               GRANARY_TRY(BuildLeftover(columns_, "column", ranges, build)), code);
    }
    return code;
  }

  Result<Block> BuildOne(const Span& rows, const Span& columns, const Ranges& ranges) const {
    const auto at = [&](const Expr& row, const Expr& column) {
      std::vector<Expr> indices = at_;
      rows_.Place(rows.first + row, indices);
      columns_.Place(columns.first + column, indices);
      return indices;
    };
    return BuildTile(stages_,
                     {stage_, rows.length, columns.length, at, turn_, rows_.block, ranges});
  }

  const Stages& stages_;
  size_t stage_;
  const Tiling& tiling_;
  Direction rows_;
  Direction columns_;
  std::vector<Expr> at_;  // The indices on the pinned axes and the batch axes.
  Expr column_block_;
  Expr turn_;
};

}  // namespace

Result<For> BuildNest(const Stages& stages, size_t stage, const std::vector<Expr>& outer,
                      const Ranges& ranges) {
  return NestBuilder(stages, stage, outer).Run(ranges);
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
