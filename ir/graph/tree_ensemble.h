// The primitives tree_sum, tree_min and tree_max evaluate an ensemble of decision trees. Their
// inputs are x [rows, features] and five tables:
//
// - `trees` [t, 2] has each tree's root, which is a *link*, and its depth: the largest number of
//   splits on a path to a leaf.
// - `splits` [s, 5] has the feature that each split reads, and then a link for each Outcome of
//   comparing that with its threshold. So every kind of test, and every treatment of missing
//   values, is data and not code.
// - `thresholds` [s] belongs with `splits`.
// - `votes` [v, 2] has the target of each vote, and the number of votes that its leaf has. Those of
//   one leaf are consecutive.
// - `weights` [v] belongs with `votes`.
//
// The thresholds and the weights have the type of x, and the other tables are u32. A link below s
// leads to that split, and any other to the leaf whose first vote is link - s. Links lead forward,
// so trees may share nodes but have no cycles. The last split is a sentinel that holds only zeros,
// and there is at least one vote.
//
// Element [row, target] of the result combines the weights of the votes for that target, in the
// leaves that the row reaches. Without any, it is the identity. Tables that break these rules give
// unspecified values, but no access out of bounds.
#pragma once

#include <cstddef>
#include <cstdint>

namespace granary::tree_ensemble {

// The positions of the inputs.
inline constexpr size_t kRows = 0;
inline constexpr size_t kTrees = 1;
inline constexpr size_t kSplits = 2;
inline constexpr size_t kThresholds = 3;
inline constexpr size_t kVotes = 4;
inline constexpr size_t kWeights = 5;

// How a feature compares with a threshold. The number is (x <= t) + 2 * (x >= t).
enum class Outcome : uint8_t { kMissing = 0, kBelow = 1, kAbove = 2, kEqual = 3 };

inline constexpr int64_t kOutcomes = 4;

// The numbers of columns in the tables.
inline constexpr int64_t kTreeColumns = 2;
inline constexpr int64_t kSplitColumns = 1 + kOutcomes;
inline constexpr int64_t kVoteColumns = 2;

}  // namespace granary::tree_ensemble
