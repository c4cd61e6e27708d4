#include "compiler/schedule/nest.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/tile.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

// Some axes of a stage, flattened into one, and cut into tiles and blocks of tiles.
struct Direction {
  std::vector<size_t> axes;
  Shape shape;
  int64_t tile;
  int64_t whole_tiles;
  int64_t rest;
  int64_t block;
  int64_t blocks;

  static Direction Of(const Operation& stage, const std::vector<size_t>& axes, int64_t tile,
                      int64_t block) {
    const std::vector<Axis> picked = Pick<Axis>(stage.axes, axes);
    const int64_t length = Volume(picked);
    const int64_t tiles = CeilQuotient(length, tile);
    block = std::min(block, tiles);
    return {axes,  Extents(picked),           tile, length / tile, length % tile,
            block, CeilQuotient(tiles, block)};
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

void AppendIf(const Expr& condition, const Ranges& ranges, Block then, Block& code) {
  const Expr simplified = Simplify(condition, ranges);
  if (!simplified.AsInteger()) {
    code.emplace_back(If{simplified, std::move(then)});
  } else if (simplified.AsInteger() == 1) {
    code.append_range(std::move(then));
  }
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

    if (rows_.whole_tiles > 0) {
      const Ranges inside = Narrowed(ranges, row_tile, rows_.whole_tiles);
      AppendIf(Less(row_tile, rows_.whole_tiles), ranges,
               GRANARY_TRY(BuildColumns({row_tile * rows_.tile, rows_.tile}, inside)), loop.body);
    }
    if (rows_.rest > 0) {
      AppendIf(Equal(row_tile, rows_.whole_tiles), ranges,
               GRANARY_TRY(BuildColumns({rows_.whole_tiles * rows_.tile, rows_.rest}, ranges)),
               loop.body);
    }
    return loop;
  }

 private:
  static Ranges Narrowed(Ranges ranges, const Expr& index, int64_t extent) {
    if (index.kind() == ExprKind::kVariable) ranges.DeclareCounter(index.name(), extent);
    return ranges;
  }

  Result<Block> BuildColumns(const Span& rows, const Ranges& ranges) const {
    Block code;
    if (columns_.whole_tiles > 0) {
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
    if (columns_.rest > 0) {
      const Span last{columns_.whole_tiles * columns_.tile, columns_.rest};
      AppendIf(Equal(column_block_, columns_.blocks - 1), ranges,
               GRANARY_TRY(BuildOne(rows, last, ranges)), code);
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
    return BuildTile(stages_, {stage_, rows.length, columns.length, at, turn_, ranges});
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

Expr NameIndex(const std::string& name, const Expr& index, Ranges& ranges, Block& code) {
  const Expr value = Simplify(index, ranges);
  if (value.kind() == ExprKind::kConstant || value.kind() == ExprKind::kVariable) return value;
  ranges.DeclareValue(name, value);
  code.emplace_back(Let{name, value});
  return Expr::Variable(name);
}

}  // namespace granary
