// Presents a stage that consumes a sum with softmax weights as a batch of plain attention problems
// with an epilogue, for the CPU's and the GPU's loop builders alike. Each problem has one matrix of
// keys and one of values. Its *rows* are all the queries that read those, so the heads of queries
// that share a head of keys are rows of one problem.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/common/inlined_value.h"
#include "compiler/schedule/common/stages.h"

namespace granary {

// Returns the placements for a program with softmax weights. The scores stay in registers, and so
// does each weighted sum whose consumer has an AttentionView. The rest is as by PlaceReductions.
Schedule PlaceAttention(const TensorProgram& program);

// Returns whether the stage's own loops compute a sum with softmax weights.
bool HoldsAttention(const Stages& stages, size_t stage);

// IsMasked relies on the squares of a query's and a key's elements adding up to less than this.
inline constexpr double kModerateSquares = 0x1p60;

// The Stages must outlive the view.
class AttentionView {
 public:
  // The indices that select a problem, and perhaps one of its rows, by the names of their axes.
  using Place = Bindings;
  // Either Key or Value.
  using Element = InlinedValue (AttentionView::*)(const Place&, const Expr&, const Expr&,
                                                  const Ranges&) const;

  // Returns nothing unless the one reduction that the stage reads in registers is a sum with
  // softmax weights, whose last axis is the stage's, and whose logit reads one product in
  // registers.
  static std::optional<AttentionView> Of(const Stages& stages, size_t stage);

  const std::string& name() const { return Sum().name; }
  DType dtype() const { return Sum().dtype; }
  const SoftmaxWeights& weights() const { return *Sum().reduction->softmax; }
  Expr batches() const { return ElementCount(Extents(batch_axes_)); }
  Expr rows() const { return ElementCount(Extents(row_axes_)); }
  const Expr& keys() const { return Sum().reduction->axes.front().extent; }
  const Expr& depth() const { return (*stages_)[scores_].reduction->axes.front().extent; }
  const Expr& columns() const { return Sum().axes.back().extent; }

  Place AtBatch(const Expr& batch) const;
  // Returns `batch` with the indices of one row added.
  Place AtRow(Place batch, const Expr& row) const;

  // Whether consecutive keys, rather than the elements of one key, are neighbours in memory.
  bool AreKeysColumns() const;
  // Returns how many consecutive problems have their keys side by side in memory, and their values
  // too, as the heads of a cache that is state do. It divides the number of problems.
  int64_t InterleavedProblems() const;
  // Returns the place of the problem that comes `count` after `batch`, among those.
  Place Beside(Place batch, const Expr& count) const;

  // These need the place of a problem.
  InlinedValue Key(const Place& batch, const Expr& key, const Expr& k, const Ranges& ranges) const;
  InlinedValue Value(const Place& batch, const Expr& key, const Expr& column,
                     const Ranges& ranges) const;
  // Returns code that prefetches what such an element reads from parameters, except for scalars.
  Block Prefetches(const InlinedValue& element) const;
  // Returns one of the optional parts of `weights()`. All but the length need the place of a row.
  InlinedValue Part(const Expr& part, const Place& place, const Ranges& ranges) const;

  // These need the place of a row.
  InlinedValue Query(const Place& row, const Expr& k, const Ranges& ranges) const;
  // Returns the logit, given that `score` is the product of the query and the key.
  InlinedValue Logit(const Place& row, const Expr& key, const Expr& score,
                     const Ranges& ranges) const;
  // Returns a condition that does not read the score. Where it holds, the logit is -inf for every
  // moderate query and key. The view must have a mask.
  InlinedValue IsMasked(const Place& row, const Expr& key, const Ranges& ranges) const;
  bool HasMask() const { return mask_.has_value(); }
  // Returns code that stores the stage's element, given that `sum` is the weighted sum's.
  Block StoreEpilogue(const Place& row, const Expr& column, const Expr& sum,
                      const Ranges& ranges) const;

  // The rest is what the online softmax needs. It keeps each row's largest logit so far, and its
  // *total*, the sum of exp(logit - shift). When the largest grows, the total and the row's
  // weighted sums are multiplied by exp(largest before - shift).

  // Returns the shift. While all logits are -inf, subtracting the largest would give NaN.
  static Expr ShiftFor(const Expr& largest);
  // Returns `factor` as it may multiply the values. Under ZeroRows::kAll an undefined softmax
  // counts as zeros, so only the values may bring a NaN into the output.
  Expr Defined(const Expr& factor) const;
  // Returns the power of two by which the weights are divided before they multiply the values. A
  // sum over this many keys is then no larger than its largest value, so it cannot overflow.
  static double Headroom(int64_t keys);
  // Returns what a row's weighted sums must be multiplied by in the end.
  Expr Normalizer(const Expr& total, double headroom) const;

 private:
  AttentionView(const Stages& stages, size_t stage) : stages_(&stages), stage_(stage) {}

  const Operation& Sum() const { return (*stages_)[sum_]; }
  bool FindReductions();
  void SplitAxes();
  // Returns the expressions of all that the rows of one problem must share, at `place`.
  std::vector<Expr> SharedParts(const Place& place, const Ranges& ranges) const;
  // Whether the elements of a key or a value, of this length, come from memory in which `variable`
  // has this stride.
  bool HasStride(Element element, const Expr& length, const std::string& variable,
                 int64_t stride) const;
  std::optional<Expr> MaskOf(const Expr& logit) const;
  bool ReadsScores(const Expr& part) const;

  // Returns the indices on all axes of the sum, its reduction's included.
  std::vector<Expr> InSum(const Place& place, const Expr& key, const Expr& column) const;
  InlinedValue Inline(size_t stage, const Expr& part, const std::vector<Expr>& at,
                      const Ranges& ranges) const;
  InlinedValue Factor(size_t side, const Place& place, const Expr& key, const Expr& k,
                      const Ranges& ranges) const;

  const Stages* stages_;
  size_t stage_;
  size_t sum_ = 0;
  size_t scores_ = 0;
  std::vector<Axis> batch_axes_;
  std::vector<Axis> row_axes_;
  // The indices of the stage and of the sum without the column, and those of the scores.
  std::vector<Expr> stage_at_;
  std::vector<Expr> sum_at_;
  std::vector<Expr> scores_at_;
  std::optional<Expr> mask_;
};

}  // namespace granary
