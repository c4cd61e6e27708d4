// Builds the launches for FlashAttention. The softmax is computed online: each query row keeps its
// largest score so far, and its denominator, which is the total of exp(score - largest). When a
// tile of keys raises the largest score, the denominator and the output's accumulators are
// rescaled.

#include "compiler/schedule/gpu/flash_attention.h"

#include <limits>
#include <utility>

#include "compiler/schedule/common/code_scope.h"
#include "compiler/schedule/gpu/attention_result.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/key_range.h"
#include "compiler/schedule/gpu/warp_tile.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using enum ExprKind;

// A block that shares a row's keys with others has at least this many tiles of them.
constexpr int64_t kMinStepsPerSplit = 2;
// Head sizes are padded to multiples of these, which suit warp tiles with or without tensor cores.
constexpr int64_t kDepthUnit = 16;
constexpr int64_t kColumnUnit = 32;

const Expr kZero = Expr::Number(DType::kF32, 0);
const Expr kMinusInfinity = Expr::Number(DType::kF32, -std::numeric_limits<double>::infinity());

int64_t RoundUp(int64_t length, int64_t unit) { return CeilQuotient(length, unit) * unit; }

Expr OfRow(const char* name, const Expr& own_row) {
  return Expr::Load(name, DType::kF32, {own_row});
}

GemmFactor QueriesOf(const AttentionView& view, const AttentionView::Place& batch) {
  return {view.rows(), view.depth(),
          [&view, batch](const Expr& row, const Expr& k, const Ranges& ranges) {
            return view.Query(view.AtRow(batch, row), k, ranges);
          }};
}

// These two have only the first `keys`, so padding is never read.
GemmFactor KeysOf(const AttentionView& view, const AttentionView::Place& batch, const Expr& keys) {
  return {keys, view.depth(), [&view, batch](const Expr& key, const Expr& k, const Ranges& ranges) {
            return view.Key(batch, key, k, ranges);
          }};
}

GemmFactor ValuesOf(const AttentionView& view, const AttentionView::Place& batch,
                    const Expr& keys) {
  return {view.columns(), keys,
          [&view, batch](const Expr& column, const Expr& key, const Ranges& ranges) {
            return view.Value(batch, key, column, ranges);
          }};
}

Expr SplitsOf(const AttentionView& view, const FlashAttention& binding) {
  const Expr blocks = view.batches() * CeilDiv(view.rows(), binding.warps * kRowsPerWarp);
  return Simplify(Min(SplitsFor(binding.least_blocks, blocks),
                      Max(FloorDiv(view.keys(), binding.keys * kMinStepsPerSplit), 1)));
}

class FlashAttentionBuilder {
 public:
  FlashAttentionBuilder(const AttentionView& view, const FlashAttention& binding)
      : view_(view),
        binding_(binding),
        rows_(binding.warps * kRowsPerWarp),
        grid_{view.batches(), CeilDiv(view.rows(), rows_), SplitsOf(view, binding)},
        launch_(ElementCount(grid_), binding.warps * kWarpSize),
        batch_index_(launch_.Name("batch", Unflatten(launch_.block, grid_)[0])),
        split_(launch_.Name("split", Unflatten(launch_.block, grid_)[2])),
        batch_(view.AtBatch(batch_index_)),
        key_count_(CountKeys(view, batch_, launch_)),
        first_row_(launch_.Name("row_tile", Unflatten(launch_.block, grid_)[1]) * rows_),
        dtype_(binding.uses_tensor_cores ? FactorType(view) : DType::kF32),
        depth_(RoundUp(*view.depth().AsInteger(), kDepthUnit)),
        columns_(RoundUp(*view.columns().AsInteger(), kColumnUnit)),
        // Both warp tiles must assign rows to lanes in the same way, so the queries keep the same
        // orientation as the probabilities.
        queries_(QueriesOf(view, batch_), {"queries", dtype_, rows_, depth_},
                 SharedTileLoader::Direction::kFixed, launch_.ranges),
        keys_(KeysOf(view, batch_, key_count_), {"keys", dtype_, binding.keys, depth_},
              SharedTileLoader::Direction::kAsInMemory, launch_.ranges),
        values_(ValuesOf(view, batch_, key_count_),
                {"values", dtype_, columns_, binding.keys, 1, false},
                SharedTileLoader::Direction::kAsInMemory, launch_.ranges),
        probabilities_{"powers", dtype_, rows_, binding.keys} {}

  Result<Block> Run() && {
    for (const SharedTile& shared_tile :
         {queries_.shared_tile(), keys_.shared_tile(), values_.shared_tile(), probabilities_})
      launch_.Allocate(shared_tile.AsBuffer());
    const Expr lane = launch_.Name("own_lane", FloorMod(launch_.thread, kWarpSize));
    const WarpTile::Extent rows{
        launch_.Name("warp", FloorDiv(launch_.thread, kWarpSize)) * kRowsPerWarp, kRowsPerWarp};
    const bool cores = binding_.uses_tensor_cores;
    const WarpTile scores =
        GRANARY_TRY(WarpTile::Create("scores", queries_.shared_tile(), keys_.shared_tile(), rows,
                                     {0, binding_.keys}, lane, cores));
    const WarpTile sums = GRANARY_TRY(WarpTile::Create(
        "sums", probabilities_, values_.shared_tile(), rows, {0, columns_}, lane, cores));

    Block& code = launch_.code;
    code.append_range(sums.AllocateZeros());
    code.append_range(AllocateForRows(sums, "largest", kMinusInfinity));
    code.append_range(AllocateForRows(sums, "total", kZero));
    const KeyRange range(view_, rows_);
    const Steps steps = OwnSteps(range);
    Block first_copies = queries_.Load(launch_, 0, first_row_, 0, launch_.ranges);
    first_copies.append_range(
        keys_.Load(launch_, 0, steps.first * binding_.keys, 0, launch_.ranges));
    AppendBelow(0, steps.count, launch_.ranges, std::move(first_copies), code);
    code.append_range(InBlocks(OverKeys(steps, scores, sums), sums));
    const AttentionResult result(view_, Headroom(), grid_.back());
    code.append_range(StoreResults(sums, result));
    Block launches = range.CheckValues();
    launches.append_range(result.Around(GRANARY_TRY(std::move(launch_).Finish())));
    return launches;
  }

 private:
  // The tiles of keys that a block visits. There are none if the count is not positive.
  struct Steps {
    Expr first;
    Expr count;
  };

  Steps OwnSteps(const KeyRange& range) {
    const auto [first_key, end_key] = range.Find(launch_, batch_index_, key_count_,
                                                 [&](const Expr& row) { return RowPlace(row); });
    const Expr first = FloorDiv(first_key, binding_.keys);
    const Expr count = launch_.Name("all_steps", Max(CeilDiv(end_key, binding_.keys) - first, 0));
    if (grid_.back() == 1) return {launch_.Name("first_step", first), count};
    const Expr share = launch_.Name("share", CeilDiv(count, grid_.back()));
    return {launch_.Name("first_step", first + split_ * share),
            launch_.Name("steps", Min(share, count - split_ * share))};
  }

  // The rows that only fill the tile repeat the last row.
  AttentionView::Place RowPlace(const Expr& row_in_tile) const {
    return view_.AtRow(batch_, Min(first_row_ + row_in_tile, LastOf(view_.rows())));
  }

  static Block AllocateForRows(const WarpTile& tile, const char* name, const Expr& value) {
    const int64_t count = tile.rows().CountPerLane();
    return {Allocate{Memory::kRegisters, {name, DType::kF32, count}},
            For{LoopKind::kUnrolled, "i", count, {Store{name, Expr::Variable("i"), value}}}};
  }

  // The main loop. The values are copied while the keys are multiplied, and the next keys while the
  // values are.
  For OverKeys(const Steps& steps, const WarpTile& scores, const WarpTile& sums) const {
    OpenLoop step(LoopKind::kSerial, "step", steps.count, launch_.ranges);
    const Expr first_key = (steps.first + step.counter) * binding_.keys;
    const Expr next_key = first_key + binding_.keys;
    const Block await_copies{Intrinsic{IntrinsicKind::kCommitCopies},
                             Intrinsic{IntrinsicKind::kAwaitCopies, {0}},
                             Intrinsic{IntrinsicKind::kBarrier}};
    Block& code = step.loop.body;
    code.append_range(await_copies);
    code.append_range(values_.Load(launch_, 0, 0, first_key, step.ranges));
    code.append_range(scores.AllocateZeros());
    Block softmax = scores.AddProduct(0, step.ranges);
    softmax.append_range(FinishScores(scores, first_key, step.ranges));
    softmax.emplace_back(UpdateRows(scores, sums, step.ranges));
    code.append_range(IfInWindow(scores, first_key, step.ranges, std::move(softmax)));
    code.append_range(scores.ForEachSum(
        0, rows_, 0, binding_.keys, step.ranges, [&](const WarpTile::Element& each) -> Block {
          const Expr place = Simplify(probabilities_.At(0, each.row, each.column), each.ranges);
          const Expr weight = view_.Defined(each.sum) * Expr::Number(DType::kF32, 1 / Headroom());
          return {StoreInto(place, Expr::Cast(dtype_, weight))};
        }));
    code.append_range(await_copies);
    AppendBelow(step.counter + 1, steps.count, step.ranges,
                keys_.Load(launch_, 0, next_key, 0, step.ranges), code);
    code.append_range(sums.AddProduct(0, step.ranges));
    return std::move(step.loop);
  }

  // Applies blocked summation to the main loop. The totals are rescaled only when a block is added
  // to them, so they keep a largest score of their own.
  Block InBlocks(For over_keys, const WarpTile& sums) const {
    auto blocks = ChooseMainLoopSumBlocks(dtype_, binding_.keys, binding_.uses_tensor_cores,
                                          MaxTripCount(over_keys.extent, launch_.ranges));
    if (!blocks) return {std::move(over_keys)};
    // Tensor cores round the weights far more than such totals do, and wider ones would spill.
    if (binding_.uses_tensor_cores) blocks->total_type = DType::kF32;
    const Expr i = Expr::Variable("i");
    const Expr j = Expr::Variable("j");
    const auto over_rows = [&](Block body) {
      return For{LoopKind::kUnrolled, i.name(), sums.rows().CountPerLane(), std::move(body)};
    };
    const BlockedSum of_values(sums.Sum(i, j), blocks->total_type);
    const BlockedSum of_denominator(OfRow("total", i), blocks->total_type);
    const Expr largest = OfRow("largest", i);
    const Expr before = OfRow("largest_of_totals", i);
    const Expr decay = Expr::Variable("decay", blocks->total_type);
    Block rescale{Let{decay.name(),
                      Expr::Cast(decay.dtype(),
                                 Expr::Make(kExp, {before - AttentionView::ShiftFor(largest)}))},
                  StoreInto(before, largest),
                  StoreInto(of_denominator.total, of_denominator.total * decay),
                  For{LoopKind::kUnrolled,
                      j.name(),
                      sums.columns().CountPerLane(),
                      {StoreInto(of_values.total, of_values.total * view_.Defined(decay))}}};
    rescale.append_range(of_denominator.EndBlock());

    Block code = AllocateForRows(sums, "largest_of_totals", kMinusInfinity);
    code.emplace_back(of_denominator.AllocateTotals(sums.rows().CountPerLane()));
    code.emplace_back(over_rows({of_denominator.ClearTotal()}));
    code.append_range(
        sums.InBlocks(std::move(over_keys), *blocks, {over_rows(std::move(rescale))}));
    code.emplace_back(over_rows({of_denominator.Finish()}));
    return code;
  }

  // Returns code that runs `then` only if the window of one of the warp's rows reaches into the
  // tile of keys. Otherwise the probabilities stay zero. They are multiplied by the values all the
  // same, since those may be infinite or NaN.
  Block IfInWindow(const WarpTile& scores, const Expr& first_key, const Ranges& ranges,
                   Block then) const {
    const SoftmaxWeights& weights = view_.weights();
    if (!weights.first && !weights.end) return then;
    CodeScope scope(ranges);
    const Expr reaches = scope.Register("reaches", kZero);
    scope.Loop(LoopKind::kUnrolled, "i", scores.rows().CountPerLane(),
               [&](CodeScope& row, const Expr& i) {
                 const Expr overlaps =
                     Overlaps(row, RowPlace(scores.rows().Position(i)), first_key, binding_.keys);
                 row.Set(reaches, Select(overlaps, Expr::Number(DType::kF32, 1), reaches));
               });
    scope.code.append_range(CombineAcrossLanes(kMax, reaches, kWarpSize));
    scope.code.emplace_back(If{Less(kZero, reaches), std::move(then)});
    return std::move(scope.code);
  }

  // Returns whether the row's window holds one of the `count` keys from `first_key` on.
  Expr Overlaps(CodeScope& scope, const AttentionView::Place& row, const Expr& first_key,
                int64_t count) const {
    const auto bound = [&](const char* name, const Expr& part) {
      return scope.Inline(name, view_.Part(part, row, scope.ranges));
    };
    const SoftmaxWeights& weights = view_.weights();
    Expr overlaps = Less(first_key, key_count_);
    if (weights.first)
      overlaps = And(overlaps, Less(bound("first", *weights.first), first_key + count));
    if (weights.end) overlaps = And(overlaps, Less(first_key, bound("end", *weights.end)));
    return Simplify(overlaps, scope.ranges);
  }

  // Turns the scores into logits, which are -inf outside the window and past the last key.
  Block FinishScores(const WarpTile& scores, const Expr& first_key, const Ranges& ranges) const {
    return scores.ForEachSum(
        0, rows_, 0, binding_.keys, ranges, [&](const WarpTile::Element& each) {
          const AttentionView::Place row = RowPlace(each.row);
          const Expr key = first_key + each.column;
          CodeScope scope(each.ranges);
          const Expr logit = scope.Inline(
              "logit", view_.Logit(row, Min(key, LastOf(view_.keys())), each.sum, each.ranges));
          scope.Set(each.sum, Select(Overlaps(scope, row, key, 1), logit, kMinusInfinity));
          return std::move(scope.code);
        });
  }

  // One step of the online softmax, which replaces the scores by their exponentials. Each lane's
  // `total` covers only its own columns until StoreResults adds them.
  For UpdateRows(const WarpTile& scores, const WarpTile& sums, const Ranges& ranges) const {
    OpenLoop i(LoopKind::kUnrolled, "i", scores.rows().CountPerLane(), ranges);
    const Expr j = Expr::Variable("j");
    const auto over_columns = [&](const WarpTile& tile, Block body) {
      return For{LoopKind::kUnrolled, j.name(), tile.columns().CountPerLane(), std::move(body)};
    };
    const Expr largest = OfRow("largest", i.counter);
    const Expr total = OfRow("total", i.counter);
    const Expr score = scores.Sum(i.counter, j);
    const Expr sum = sums.Sum(i.counter, j);
    const Expr before = Expr::Variable("largest_before", DType::kF32);
    const Expr shift = Expr::Variable("shift", DType::kF32);
    const Expr decay = Expr::Variable("decay", DType::kF32);

    // The denominator adds the probabilities after they are rounded to the factors' type, so the
    // rounding error mostly cancels in the division.
    const Expr probability =
        Expr::Cast(DType::kF32, Expr::Cast(dtype_, Expr::Make(kExp, {score - shift})));

    Block& code = i.loop.body;
    code = {Let{before.name(), largest},
            over_columns(scores, {StoreInto(largest, Max(largest, score))})};
    code.append_range(CombineAcrossLanes(kMax, largest, scores.columns().lane_count));
    code.append_range(Block{
        Let{shift.name(), AttentionView::ShiftFor(largest)},
        Let{decay.name(), Expr::Make(kExp, {before - shift})}, StoreInto(total, total * decay),
        over_columns(scores, {StoreInto(score, probability), StoreInto(total, total + score)}),
        over_columns(sums, {StoreInto(sum, sum * view_.Defined(decay))})});
    return std::move(i.loop);
  }

  // Float16 values cannot overflow a float32 sum, and smaller weights of that type would underflow.
  double Headroom() const {
    return dtype_ == DType::kF16 ? 1 : AttentionView::Headroom(MaxTripCount(view_.keys(), {}));
  }

  Block StoreResults(const WarpTile& sums, const AttentionResult& result) const {
    const auto state_of = [](const Expr& own_row, const Expr& sum) {
      return AttentionResult::State{sum, OfRow("largest", own_row), OfRow("total", own_row)};
    };
    OpenLoop i(LoopKind::kUnrolled, "i", sums.rows().CountPerLane(), launch_.ranges);
    i.loop.body = CombineAcrossLanes(kAdd, OfRow("total", i.counter), sums.columns().lane_count);
    const Expr row = first_row_ + sums.rows().Position(i.counter);
    if (Block store = result.StoreRow(split_, {batch_index_, row}, state_of(i.counter, kZero));
        !store.empty()) {
      i.loop.body.emplace_back(
          If{And(Less(row, view_.rows()), Equal(sums.columns().lane_index, 0)), std::move(store)});
    }
    Block code{std::move(i.loop)};
    code.append_range(sums.ForEachSum(first_row_, view_.rows(), 0, view_.columns(), launch_.ranges,
                                      [&](const WarpTile::Element& each) {
                                        return result.Store(
                                            split_, {batch_index_, each.row, each.column},
                                            state_of(each.own_row, each.sum), each.ranges);
                                      }));
    return code;
  }

  const AttentionView& view_;
  const FlashAttention& binding_;
  int64_t rows_;
  Shape grid_;
  LaunchBuilder launch_;
  Expr batch_index_;
  Expr split_;
  AttentionView::Place batch_;
  Expr key_count_;
  Expr first_row_;
  DType dtype_;
  int64_t depth_;
  int64_t columns_;
  SharedTileLoader queries_;
  SharedTileLoader keys_;
  SharedTileLoader values_;
  SharedTile probabilities_;
};

}  // namespace

DType FactorType(const AttentionView& view) {
  const AttentionView::Place batch = view.AtBatch(0);
  const DType dtype = NarrowestType(QueriesOf(view, batch));
  const bool is_shared = NarrowestType(KeysOf(view, batch, view.keys())) == dtype &&
                         NarrowestType(ValuesOf(view, batch, view.keys())) == dtype;
  return is_shared ? dtype : DType::kF32;
}

Result<Block> BuildLaunches(const Stages& stages, size_t stage, const FlashAttention& binding) {
  const std::optional<AttentionView> view = AttentionView::Of(stages, stage);
  if (!view) return Fail("it is no attention");
  if (view->dtype() != DType::kF32 || view->depth().AsInteger().value_or(0) == 0 ||
      view->columns().AsInteger().value_or(0) == 0 || view->keys() == 0) {
    return Fail("it needs keys, and heads of f32 whose sizes are static and not zero");
  }
  if (binding.warps < 1 || binding.keys < 1) return Fail("its tile is empty");
  return FlashAttentionBuilder(*view, binding).Run();
}

}  // namespace granary
