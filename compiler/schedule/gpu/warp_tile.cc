#include "compiler/schedule/gpu/warp_tile.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/common/nest.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"
#include "ir/loops/fragments.h"

namespace granary {
namespace {

// Without tensor cores, this is the width of a load from shared memory, and the depth of one step.
constexpr int64_t kScalarRun = 4;
constexpr int64_t kMaxUnrolledSteps = 4;
// The rows or columns that one ldmatrix instruction loads.
constexpr int64_t kLinesPerLoad = 16;

For Unrolled(const std::string& variable, int64_t count, Block body) {
  return {LoopKind::kUnrolled, variable, count, std::move(body)};
}

// Loads a lane's operands for one step into the registers `name`[own line * kScalarRun + k].
Block LoadScalars(const std::string& name, const SharedTile& shared_tile, const LaneLayout& lines,
                  const Expr& slot, const Expr& first_depth, const Ranges& ranges) {
  const int64_t count = lines.CountPerLane();
  OpenLoop outer(LoopKind::kUnrolled, "load", count, ranges);
  OpenLoop lane(LoopKind::kVector, "lane", kScalarRun, outer.ranges);
  const Expr own = shared_tile.is_depth_inner
                       ? outer.counter
                       : FloorDiv(outer.counter, kScalarRun) * kScalarRun + lane.counter;
  const Expr k = shared_tile.is_depth_inner ? lane.counter : FloorMod(outer.counter, kScalarRun);
  const Expr element =
      Simplify(shared_tile.At(slot, lines.Position(own), first_depth + k), lane.ranges);
  lane.loop.body = {Store{name, own * kScalarRun + k, element}};
  outer.loop.body = {std::move(lane.loop)};
  return {Allocate{Memory::kRegisters, {name, shared_tile.dtype, count * kScalarRun}},
          std::move(outer.loop)};
}

// Loads a lane's parts of the fragments for one step into the registers `name`, in order.
Block LoadFragments(const std::string& name, const SharedTile& shared_tile, const LaneLayout& lines,
                    const FragmentLayout& layout, const Expr& lane, const Expr& slot,
                    const Expr& first_depth, const Ranges& ranges) {
  const int64_t size = layout.ElementsPerLane();
  const int64_t count = lines.length / layout.lines * size;
  // Returns a load of a lane's element from shared memory, with `skew` added to its line and depth.
  const auto place = [&](const Expr& of_lane, const Expr& element, FragmentLayout::Place skew) {
    const auto [line, k] = layout.PlaceOf(of_lane, FloorMod(element, size));
    return shared_tile.At(slot,
                          lines.first + FloorDiv(element, size) * layout.lines + line + skew.line,
                          first_depth + k + skew.position);
  };

  const bool loads_matrices = shared_tile.is_depth_inner || IsShortFloat(shared_tile.dtype);
  const int64_t per_load = loads_matrices ? 4 * layout.run : 1;
  OpenLoop load(LoopKind::kUnrolled, "load", count / per_load, ranges);
  const Expr first = load.counter * per_load;
  const Expr into = Expr::Load(name, shared_tile.dtype, {first});
  if (loads_matrices) {
    // ldmatrix loads four 8 x 8 matrices, and each group of eight lanes gives the row addresses of
    // one. That matrix's corner is the start of one of lane 0's runs.
    const Expr corner = first + FloorDiv(lane, 8) * layout.run;
    const Expr row = FloorMod(lane, 8);
    const Expr from =
        shared_tile.is_depth_inner ? place(0, corner, {row, 0}) : place(0, corner, {0, row});
    load.loop.body = {Intrinsic{shared_tile.is_depth_inner ? IntrinsicKind::kLoadMatrices
                                                           : IntrinsicKind::kLoadMatricesTransposed,
                                {into, Simplify(from, load.ranges)}}};
  } else {
    load.loop.body = {StoreInto(into, Simplify(place(lane, first, {}), load.ranges))};
  }
  return {Allocate{Memory::kRegisters, {name, shared_tile.dtype, count}}, std::move(load.loop)};
}

}  // namespace

std::optional<SumBlocks> ChooseMainLoopSumBlocks(DType dtype, int64_t tile_depth,
                                                 bool uses_tensor_cores, int64_t steps) {
  if (!uses_tensor_cores || IsByte(dtype))
    return ChooseSumBlocks(ExprKind::kAdd, dtype, steps, tile_depth);
  // A tensor core rounds once for a whole fragment.
  const int64_t fragments = CeilQuotient(tile_depth, FragmentsOf(dtype).left.length);
  return ChooseSumBlocks(ExprKind::kAdd, DType::kF32, steps, fragments);
}

Result<WarpTile> WarpTile::Create(std::string name, const SharedTile& left, const SharedTile& right,
                                  const Extent& rows, const Extent& columns, const Expr& lane,
                                  bool uses_tensor_cores) {
  WarpTile tile;
  tile.name_ = std::move(name);
  tile.left_ = left;
  tile.right_ = right;
  tile.lane_ = lane;
  tile.uses_tensor_cores_ = uses_tensor_cores;
  if (uses_tensor_cores) {
    if (!IsShortFloat(left.dtype) && left.dtype != DType::kF32 && left.dtype != DType::kU8)
      return Fail("tensor cores do not take {}", Name(left.dtype));
    tile.rows_ = {rows.first, rows.length, FloorDiv(lane, 4), 8, 1};
    tile.columns_ = {columns.first, columns.length, FloorMod(lane, 4), 4, 2};
  } else {
    const auto run = [](const SharedTile& shared_tile) {
      return shared_tile.is_depth_inner ? 1 : kScalarRun;
    };
    tile.rows_ = {rows.first, rows.length, FloorDiv(lane, 8), 4, run(left)};
    tile.columns_ = {columns.first, columns.length, FloorMod(lane, 8), 8, run(right)};
  }
  const auto is_even = [&](const LaneLayout& layout) {
    const int64_t unit = uses_tensor_cores ? kLinesPerLoad : layout.lane_count * kScalarRun;
    return layout.length > 0 && layout.length % unit == 0;
  };
  const int64_t step = uses_tensor_cores ? FragmentsOf(left.dtype).left.length : kScalarRun;
  if (!is_even(tile.rows_) || !is_even(tile.columns_) || left.depth % step != 0)
    return Fail("a warp cannot multiply {} by {} by {}", rows.length, columns.length, left.depth);
  return tile;
}

Expr WarpTile::Sum(const Expr& own_row, const Expr& own_column) const {
  const int64_t count = columns_.CountPerLane();
  // Of each accumulator fragment, a lane holds two rows by two columns.
  const Expr index = uses_tensor_cores_
                         ? (FloorDiv(own_row, 2) * (count / 2) + FloorDiv(own_column, 2)) * 4 +
                               FloorMod(own_row, 2) * 2 + FloorMod(own_column, 2)
                         : own_row * count + own_column;
  return Expr::Load(name_, SumType(), {index});
}

Block WarpTile::AllocateZeros() const {
  const int64_t count = SumCount();
  return {
      Allocate{Memory::kRegisters, {name_, SumType(), count}},
      Unrolled("own", count, {Store{name_, Expr::Variable("own"), Expr::Number(SumType(), 0)}})};
}

Block WarpTile::AddProduct(const Expr& slot, const Ranges& ranges) const {
  const int64_t depth = uses_tensor_cores_ ? FragmentsOf(left_.dtype).left.length : kScalarRun;
  const int64_t steps = left_.depth / depth;
  const bool unrolls = uses_tensor_cores_ || steps <= kMaxUnrolledSteps;
  OpenLoop step(unrolls ? LoopKind::kUnrolled : LoopKind::kSerial, "part", steps, ranges);
  const Expr first_depth = step.counter * depth;
  step.loop.body = uses_tensor_cores_ ? MultiplyFragments(slot, first_depth, step.ranges)
                                      : MultiplyScalars(slot, first_depth, step.ranges);
  return {std::move(step.loop)};
}

Block WarpTile::InBlocks(For loop, const SumBlocks& blocks, const Block& rescale) const {
  const BlockedSum blocked(Expr::Load(name_, SumType(), {Expr::Variable("own")}),
                           blocks.total_type);
  const auto for_each = [&](Block body) { return Unrolled("own", SumCount(), std::move(body)); };
  Block end_block = rescale;
  end_block.emplace_back(for_each(blocked.EndBlock()));
  loop.body.emplace_back(AtEndOfBlock(Expr::Variable(loop.variable), blocks, end_block));
  Block code{blocked.AllocateTotals(SumCount()), for_each({blocked.ClearTotal()}), std::move(loop)};
  code.append_range(std::move(end_block));
  code.emplace_back(for_each({blocked.Finish()}));
  return code;
}

Block WarpTile::MultiplyScalars(const Expr& slot, const Expr& first_depth,
                                const Ranges& ranges) const {
  Block code = LoadScalars("lefts", left_, rows_, slot, first_depth, ranges);
  code.append_range(LoadScalars("rights", right_, columns_, slot, first_depth, ranges));
  const Expr k = Expr::Variable("term");
  const Expr i = Expr::Variable("i");
  const Expr j = Expr::Variable("j");
  const Expr product = Expr::Load("lefts", left_.dtype, {i * kScalarRun + k}) *
                       Expr::Load("rights", right_.dtype, {j * kScalarRun + k});
  const Store add = StoreInto(Sum(i, j), Combine(ExprKind::kAdd, Sum(i, j), product));
  code.emplace_back(Unrolled(
      k.name(), kScalarRun,
      {Unrolled("i", rows_.CountPerLane(), {Unrolled("j", columns_.CountPerLane(), {add})})}));
  return code;
}

Block WarpTile::MultiplyFragments(const Expr& slot, const Expr& first_depth,
                                  const Ranges& ranges) const {
  const auto [left, right, sums] = FragmentsOf(left_.dtype);
  Block code = LoadFragments("lefts", left_, rows_, left, lane_, slot, first_depth, ranges);
  code.append_range(
      LoadFragments("rights", right_, columns_, right, lane_, slot, first_depth, ranges));
  const Expr i = Expr::Variable("i");
  const Expr j = Expr::Variable("j");
  const Intrinsic multiply{
      IntrinsicKind::kMultiplyFragments,
      {Simplify(Sum(i * 2, j * 2)), Expr::Load("lefts", left_.dtype, {i * left.ElementsPerLane()}),
       Expr::Load("rights", right_.dtype, {j * right.ElementsPerLane()})}};
  code.emplace_back(Unrolled("i", rows_.length / left.lines,
                             {Unrolled("j", columns_.length / right.lines, {multiply})}));
  return code;
}

Block WarpTile::ForEachSum(const Expr& first_row, const Expr& row_limit, const Expr& first_column,
                           const Expr& column_limit, const Ranges& ranges,
                           const std::function<Block(const Element&)>& build) const {
  const int64_t lanes = std::min(columns_.run, ranges.AlignmentOf(column_limit));
  OpenLoop i(LoopKind::kUnrolled, "i", rows_.CountPerLane(), ranges);
  const Expr row = NameIndex("row", first_row + rows_.Position(i.counter), i.ranges, i.loop.body);

  OpenLoop j(LoopKind::kUnrolled, "j", columns_.CountPerLane() / lanes, i.ranges);
  const Expr own = j.counter * lanes;
  const Expr group = NameIndex("group", FloorDiv(first_column + columns_.Position(own), lanes),
                               j.ranges, j.loop.body);
  const Expr groups = Simplify(FloorDiv(column_limit, lanes));

  OpenLoop lane(LoopKind::kVector, "lane", lanes, j.ranges);
  const Expr sum = Simplify(Sum(i.counter, own + lane.counter), lane.ranges);
  lane.loop.body = build({i.counter, row, group * lanes + lane.counter, sum, lane.ranges});
  AppendBelow(group, groups, j.ranges, {std::move(lane.loop)}, j.loop.body);
  AppendBelow(row, row_limit, i.ranges, {std::move(j.loop)}, i.loop.body);
  return {std::move(i.loop)};
}

}  // namespace granary
