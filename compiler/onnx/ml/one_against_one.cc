#include "compiler/onnx/ml/one_against_one.h"

#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/ml/tables.h"

namespace granary::onnx_import {
namespace {

// These three are LIBSVM's. Its tolerance is so loose that only its own iteration, stopped where it
// stops, gives the probabilities that the model's author saw.
constexpr double kLeastChance = 1e-7;
constexpr double kTolerance = 0.005;
constexpr int64_t kMaxSweeps = 100;

// Spreads `shares` [rows, pairs] to [rows, classes, classes]. Element [i, j] is the share of class
// i in its pair with class j, where the two shares add up to 1, and the diagonal is 0.
Result<Value> AsTournament(const Result<Value>& shares, int64_t classes) {
  GraphBuilder& builder = *GRANARY_TRY(shares).builder;
  Ints pairs(classes * classes);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j)
      pairs[i * classes + j] = pairs[j * classes + i] = pair++;
  }
  const Shape square{classes, classes};
  const Result<Value> share = Take(shares, Reshape(Weight(builder, pairs), square), 1);
  const Result<Value> i = IotaAlong(builder, square, 0);
  const Result<Value> j = IotaAlong(builder, square, 1);
  return IfLess(i, j, share, IfLess(j, i, 1.0 - share, 0.0));
}

Result<Value> Dot(const Result<Value>& a, const Result<Value>& b) {
  return Reduce(Op::kReduceSum, a * b, {2});
}

// Improves each element of `p` [rows, 1, classes] in turn, in the rows that have not converged.
// Returns whether there were any, and the new `p`.
Result<Values> Sweep(const Value& q, const Value& p, int64_t classes) {
  GraphBuilder& builder = *p.builder;
  const Value qp = GRANARY_TRY(Apply(Op::kMatMul, {p, q}));
  const Result<Value> error = Reduce(Op::kReduceMax, Apply(Op::kAbs, {qp - Dot(p, qp)}), {2});
  const Value is_open =
      GRANARY_TRY(Apply(Op::kLessEqual, {kTolerance / static_cast<double>(classes), error}));

  const auto improve = [&](const Value& index, const Values& carried) -> Result<Values> {
    const Value& old_p = carried[0];
    const Value& old_qp = carried[1];
    const Result<Value> t = Reshape(index, {1});
    const Result<Value> row = Take(q, t, 1);
    const Result<Value> best = (Dot(old_p, old_qp) - Take(old_qp, t, 2)) / Take(row, t, 2);
    const Result<Value> step = Apply(Op::kSelect, {is_open, best, 0.0});
    const Result<Value> is_t = Apply(Op::kEqual, {Iota(builder, classes), t});
    const Result<Value> moved = Apply(Op::kSelect, {is_t, old_p + step, old_p});
    return Values{GRANARY_TRY(moved / (1.0 + step)),
                  GRANARY_TRY((old_qp + step * row) / (1.0 + step))};
  };
  const Value improved = GRANARY_TRY(Scan(builder, classes, {p, qp}, improve)).front();
  return Values{GRANARY_TRY(Reshape(Reduce(Op::kReduceMax, is_open, {0}), {})), improved};
}

}  // namespace

Result<Value> PairwiseDecisions(const Value& kernels, const Value& coefficients,
                                const Ints& counts) {
  std::vector<Operand> sums;  // For each class, what its vectors add against each other class.
  for (int64_t start = 0; const int64_t count : counts) {
    sums.emplace_back(
        Apply(Op::kMatMul, {SliceAxis(kernels, 1, start, count),
                            Transpose(SliceAxis(coefficients, 1, start, count), {1, 0})}));
    start += count;
  }
  const int64_t others = std::ssize(counts) - 1;
  Ints firsts;
  Ints seconds;
  for (int64_t i = 0; i < others; ++i) {
    for (int64_t j = i + 1; j <= others; ++j) {
      firsts.push_back(i * others + j - 1);
      seconds.push_back(j * others + i);
    }
  }
  GraphBuilder& builder = *kernels.builder;
  const Result<Value> all = Apply(Op::kConcat, sums, {.axis = 1});
  return Take(all, Weight(builder, firsts), 1) + Take(all, Weight(builder, seconds), 1);
}

Result<Value> CountWins(const Value& decisions, int64_t classes) {
  const Result<Value> wins = Cast(Apply(Op::kLess, {0.0, decisions}), DType::kF32);
  return RemoveAxes(Reduce(Op::kReduceSum, AsTournament(wins, classes), {2}), {2});
}

// This is the second method of Wu, Lin and Weng, "Probability estimates for multi-class
// classification by pairwise coupling". It minimises p Q p over the p that add up to 1.
Result<Value> CouplePairs(const Value& chances, int64_t classes) {
  GraphBuilder& builder = *chances.builder;
  const Value r =
      GRANARY_TRY(AsTournament(Clamp(chances, kLeastChance, 1 - kLeastChance), classes));
  const Result<Value> is_diagonal =
      Apply(Op::kEqual, {IotaAlong(builder, r.shape, 1), IotaAlong(builder, r.shape, 2)});
  const Value q = GRANARY_TRY(Apply(Op::kSelect, {is_diagonal, Reduce(Op::kReduceSum, r * r, {1}),
                                                  0.0 - r * Transpose(r, {0, 2, 1})}));
  const Value uniform = GRANARY_TRY(Broadcast(
      Number(builder, r.dtype, 1 / static_cast<double>(classes)), {r.shape[0], 1, classes}));
  const auto sweep = [&](const Value& /*iteration*/, const Values& carried) {
    return Sweep(q, carried.front(), classes);
  };
  const Values p = GRANARY_TRY(While(GRANARY_TRY(Number(builder, DType::kBool, 1)), {uniform},
                                     sweep, GRANARY_TRY(Integer(builder, kMaxSweeps))));
  return RemoveAxes(p.front(), {1});
}

}  // namespace granary::onnx_import
