// Helpers for the passes that recognise operators which an exporter has decomposed.
//
// ONNX does not distinguish a coefficient from a weight, so those that look for a number read the
// value of a weight with one element. Nowhere else does a pass read a weight.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace granary {

// Returns the input of `x` if it is an `op`, and otherwise `x`.
NodeId Skip(const Rewriter& graph, NodeId x, Op op);

// If `x` widens the result of an implicit cast back to its original type, returns the value from
// before that cast. Otherwise returns `x`.
NodeId Unrounded(const Rewriter& graph, NodeId x);

// Returns the operands of `node` in both orders if it is the commutative `op`, or else nothing.
std::vector<std::pair<NodeId, NodeId>> BothOrders(const Node& node, Op op);

// Returns the value of a float constant or weight with one element, even one widened from 16 bits.
std::optional<double> Coefficient(const Rewriter& graph, NodeId id);
// Whether that value is `expected`, once rounded to its type, to within the six digits that models
// usually give.
bool IsCoefficient(const Rewriter& graph, NodeId id, double expected);

// Adds a scalar constant of a float type.
NodeId AddNumber(Rewriter& graph, DType dtype, double value);

// Each returns x if `node` has the shape of x and computes x * factor, x + 1, x^2 or x^3.
std::optional<NodeId> MatchScaled(const Rewriter& graph, const Node& node, double factor);
std::optional<NodeId> MatchPlusOne(const Rewriter& graph, const Node& node);
std::optional<NodeId> MatchSquare(const Rewriter& graph, const Node& node);
std::optional<NodeId> MatchCube(const Rewriter& graph, const Node& node);

}  // namespace granary
