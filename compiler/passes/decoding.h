// Helpers for the passes that work on narrow tensors. A *decoding* widens one: it is a dequantize,
// a center, or a cast of 16-bit floats to f32. So is the cast that rounds a dequantize to 16 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "compiler/passes/rewriter.h"

namespace granary {

// Returns a decoding with the value of `id`, if that is one or a few views of one. The views then
// apply to its inputs instead.
std::optional<NodeId> DecodeLast(Rewriter& graph, NodeId id);

// Returns how many of a decoding's first inputs are laid out as its result is, or broadcast to
// that. Only a codebook is not.
size_t CountFields(const Node& decoding);

// Returns whether each element of a dequantize comes from the same position of its inputs.
bool IsElementwiseDequantize(const Node& node);

// Returns `x` with axes of extent 1 in front, so that it has this rank.
NodeId AddWithRank(Rewriter& graph, NodeId x, int64_t rank);

// Returns whether `operand`, which broadcasts against the factor `side` of a matmul or a conv, is
// the same for all the terms of each sum.
bool IsSameForAllTerms(const Node& product, size_t side, std::span<const Expr> operand);

}  // namespace granary
