// Builds the launch for TiledTranspose. The stage's axes fall into three groups, each of which is
// flattened: the *rows*, along which the transposed tensors are contiguous; the *columns*, along
// which the stage is; and a batch of the rest.

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/launch.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kThreads = 256;
constexpr int64_t kTileElements = 2048;
constexpr int64_t kBankBytes = 4;
constexpr size_t kMaxStagedLoads = 4;

// Collects the loads that are made whatever the data, at positions that depend on none. A let's
// variable stands for data.
void CollectPlainLoads(const Expr& expr, const Block& lets, std::vector<Expr>& loads) {
  if (expr.kind() == ExprKind::kBranch) return;
  if (expr.kind() != ExprKind::kLoad) {
    for (const Expr& operand : expr.operands()) CollectPlainLoads(operand, lets, loads);
    return;
  }
  const auto is_mentioned = [&](const Statement& let) {
    return Mentions(expr, std::get<Let>(let).name);
  };
  if (!IsIndirect(expr) && std::ranges::none_of(lets, is_mentioned) &&
      !std::ranges::contains(loads, expr)) {
    loads.push_back(expr);
  }
}

// The axes of each group are in order, from the outermost.
struct AxisGroups {
  std::vector<size_t> batch;
  std::vector<size_t> rows;
  std::vector<size_t> columns;
};

// Returns nothing unless the stage's rows are strided in the load, and another axis is contiguous.
std::optional<AxisGroups> GroupAxes(const Operation& stage, const Expr& load) {
  const Ranges ranges = RangesOf(stage);
  const Expr& position = load.operand(0);
  const auto stride_of = [&](size_t axis) {
    const std::string& name = stage.axes[axis].name;
    return Simplify(Substitute(position, {{name, Expr::Variable(name) + 1}}) - position, ranges);
  };
  AxisGroups groups;
  std::vector<size_t>& rest = groups.batch;
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (stage.axes[axis].extent != 1) rest.push_back(axis);
  }
  if (rest.empty() || stride_of(rest.back()) == 0 || stride_of(rest.back()) == 1)
    return std::nullopt;
  for (Expr length = 1; rest.size() > 1;) {
    const auto next = std::find_if(rest.begin(), rest.end() - 1,
                                   [&](size_t axis) { return stride_of(axis) == length; });
    if (next == rest.end() - 1) break;
    length = Simplify(length * stage.axes[*next].extent);
    groups.rows.insert(groups.rows.begin(), *next);
    rest.erase(next);
  }
  if (groups.rows.empty()) return std::nullopt;
  for (; !rest.empty() && rest.back() > std::ranges::max(groups.rows); rest.pop_back())
    groups.columns.insert(groups.columns.begin(), rest.back());
  return groups;
}

class TransposeBuilder {
 public:
  TransposeBuilder(const Stages& stages, size_t stage, AxisGroups groups)
      : stages_(stages),
        stage_(stage),
        groups_(std::move(groups)),
        rows_(ElementCount(ExtentsOf(groups_.rows))),
        columns_(ElementCount(ExtentsOf(groups_.columns))) {
    // A side that is short is taken whole, so that a warp's accesses run on into the next line.
    const auto side_beside = [](int64_t other) {
      return kTileElements / other / kWarpSize * kWarpSize;
    };
    const auto is_short = [](const Expr& extent) {
      return extent.AsInteger().value_or(kTileElements) < 2 * kWarpSize;
    };
    if (is_short(rows_)) tile_rows_ = *rows_.AsInteger();
    tile_columns_ = is_short(columns_) ? *columns_.AsInteger() : side_beside(tile_rows_);
    if (!is_short(rows_)) tile_rows_ = side_beside(tile_columns_);
  }

  Result<Statement> Run(const std::vector<Expr>& staged, const InlinedValue& element) const {
    const Shape grid{ElementCount(ExtentsOf(groups_.batch)), CeilDiv(rows_, tile_rows_),
                     CeilDiv(columns_, tile_columns_)};
    LaunchBuilder launch(ElementCount(grid), kThreads);
    const std::vector<Expr> at = Unflatten(launch.block, grid);
    const Tile tile{launch.Name("batch", at[0]), launch.Name("row_tile", at[1]) * tile_rows_,
                    launch.Name("column_tile", at[2]) * tile_columns_};
    std::vector<LocalBuffer> buffers;
    for (const Expr& load : staged) {
      buffers.push_back({Format("staged{}", buffers.size()), load.dtype()});
      launch.Allocate({buffers.back().name, load.dtype(), tile_columns_ * Pitch(load.dtype())});
    }
    const auto in_shared = [&](size_t i, const Element& each) {
      return buffers[i][each.column * Pitch(buffers[i].dtype) + each.row];
    };

    ForEachElement(launch, tile, /*runs_down=*/true, [&](CodeScope& scope, const Element& each) {
      for (size_t i = 0; i < staged.size(); ++i)
        scope.Set(in_shared(i, each), Simplify(Substitute(staged[i], each.at), scope.ranges));
    });
    launch.code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
    ForEachElement(launch, tile, /*runs_down=*/false, [&](CodeScope& scope, const Element& each) {
      const auto unstage = [&](const Expr& part) {
        const auto load = std::ranges::find(staged, part);
        return load != staged.end() ? in_shared(load - staged.begin(), each) : part;
      };
      const InlinedValue own = element.Rewritten(
          [&](const Expr& value) { return Substitute(Rewrite(value, unstage), each.at); });
      const Expr place = PlaceOf(stages_, stage_, Variables(stages_[stage_].axes), {});
      scope.Set(Simplify(Substitute(place, each.at), scope.ranges), scope.Inline("own", own));
    });
    return std::move(launch).Finish();
  }

 private:
  struct Tile {
    Expr batch;
    Expr first_row;
    Expr first_column;
  };

  struct Element {
    Expr row;  // These two are within the tile.
    Expr column;
    Bindings at;  // The indices on the stage's axes.
  };

  Shape ExtentsOf(const std::vector<size_t>& axes) const {
    return Extents(Pick<Axis>(stages_[stage_].axes, axes));
  }

  // The columns are an odd number of words apart, so a row's elements lie in different banks.
  int64_t Pitch(DType dtype) const {
    const int64_t per_word = std::max<int64_t>(kBankBytes / ByteSize(dtype), 1);
    return ((CeilQuotient(tile_rows_, per_word) / 2 * 2) + 1) * per_word;
  }

  // Adjacent threads take adjacent rows if `runs_down`, and otherwise adjacent columns.
  void ForEachElement(LaunchBuilder& launch, const Tile& tile, bool runs_down,
                      const std::function<void(CodeScope&, const Element&)>& body) const {
    const int64_t count = tile_rows_ * tile_columns_;
    const auto visit = [&](CodeScope& scope, const Expr& pass) {
      const Expr item = (pass * kThreads) + launch.thread;
      Element each{scope.Index("own_row", runs_down ? FloorMod(item, tile_rows_)
                                                    : FloorDiv(item, tile_columns_)),
                   scope.Index("own_column", runs_down ? FloorDiv(item, tile_rows_)
                                                       : FloorMod(item, tile_columns_))};
      const Expr row = scope.Index("row", tile.first_row + each.row);
      const Expr column = scope.Index("column", tile.first_column + each.column);
      for (const Axis& axis : stages_[stage_].axes) each.at[axis.name] = 0;
      for (const auto& [axes, position] :
           {std::pair(groups_.batch, tile.batch), {groups_.rows, row}, {groups_.columns, column}}) {
        const std::vector<Expr> indices = Unflatten(position, ExtentsOf(axes));
        for (size_t i = 0; i < axes.size(); ++i)
          each.at[stages_[stage_].axes[axes[i]].name] = indices[i];
      }
      scope.If(And(Less(item, count), And(Less(row, rows_), Less(column, columns_))),
               [&](CodeScope& inside) { body(inside, each); });
    };
    launch.Write([&](CodeScope& scope) {
      scope.Loop(LoopKind::kUnrolled, "pass", CeilQuotient(count, kThreads), visit);
    });
  }

  const Stages& stages_;
  size_t stage_;
  AxisGroups groups_;
  Expr rows_;
  Expr columns_;
  int64_t tile_rows_ = 2 * kWarpSize;
  int64_t tile_columns_;
};

}  // namespace

Result<Block> BuildLaunches(const Stages& stages, size_t stage, const TiledTranspose& /*binding*/) {
  const Operation& operation = stages[stage];
  Inliner inliner(stages, RangesOf(operation));
  const Expr value = inliner.Element(stage, Variables(operation.axes));
  if (!inliner.accumulators.empty()) return Fail("a transpose cannot hold a reduction");

  const InlinedValue element{inliner.lets, value};
  std::vector<Expr> loads;
  for (const Expr& each : element.Expressions()) CollectPlainLoads(each, element.lets, loads);

  std::optional<AxisGroups> groups;
  std::vector<Expr> staged;
  for (const Expr& load : loads) {
    const std::optional<AxisGroups> own = GroupAxes(operation, load);
    if (!groups) groups = own;
    if (own && own->rows.back() == groups->rows.back() && staged.size() < kMaxStagedLoads)
      staged.push_back(load);
  }
  if (!groups) return Fail("it reads nothing transposed");
  return Block{GRANARY_TRY(TransposeBuilder(stages, stage, *groups).Run(staged, element))};
}

}  // namespace granary
