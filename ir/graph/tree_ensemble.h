// The primitives tree_sum, tree_min and tree_max evaluate an ensemble of decision trees. Their
// inputs are x [rows, features] and five tables:
//
// - `trees` [t, 2] has a link to each tree's root, and its depth: the largest number of splits on a
//   path to a leaf. A *link* is a node's position, plus kLeafFlag if that is a leaf.
// - `nodes` [n, 3] and `numbers` [n] describe the nodes, and n is a power of two. A split has an
//   operand, two links and, as its number, a threshold. Operand 2 * f is feature f, and 2 * f + 1
//   is its negation. A walk takes the second link if the operand is at most the threshold, and
//   otherwise the first. Every test of ONNX's, with either way for NaN, is made of such splits.
// - A leaf links to itself twice. Its number is its vote for target 0, or the identity, and in
//   place of an operand it has the position in `votes` of its first vote for another target.
// - `votes` [v, 2] and `weights` [v] describe those. A vote has a target, the number of such votes
//   that its leaf has, which are consecutive, and a weight. Neither table is empty.
//
// The numbers and the weights have the type of x, and the other tables are u32. Element [row,
// target] of the result combines the votes for that target, in the leaves that the row reaches.
// Tables that break these rules give unspecified values, but no access out of bounds.
#pragma once

#include <cstddef>
#include <cstdint>

namespace granary::tree_ensemble {

// The positions of the inputs.
inline constexpr size_t kRows = 0;
inline constexpr size_t kTrees = 1;
inline constexpr size_t kNodes = 2;
inline constexpr size_t kNumbers = 3;
inline constexpr size_t kVotes = 4;
inline constexpr size_t kWeights = 5;

// The numbers of columns in the tables.
inline constexpr int64_t kTreeColumns = 2;
inline constexpr int64_t kNodeColumns = 3;
inline constexpr int64_t kVoteColumns = 2;

inline constexpr int64_t kLeafFlag = int64_t{1} << 31;

}  // namespace granary::tree_ensemble
