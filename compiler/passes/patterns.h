// The pieces from which passes recognise what an exporter spelled out.
//
// Those that take a number compare it with the value of a weight, since ONNX does not tell a
// coefficient from one. They are the only place where a pass reads a weight.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace granary {

// The input of `x` if it is an `op`, and otherwise `x`.
NodeId Skip(const Rewriter& graph, NodeId x, Op op);

// The value that an implicit cast rounded, if `x` only widens that again, and otherwise `x`.
NodeId Unrounded(const Rewriter& graph, NodeId x);

// The operands of `node` in both orders if it is the commutative `op`, and otherwise nothing.
std::vector<std::pair<NodeId, NodeId>> BothOrders(const Node& node, Op op);

// The value of a float constant or weight with one element, perhaps widened from 16 bits.
std::optional<double> Coefficient(const Rewriter& graph, NodeId id);
// Whether it is `expected`, to the precision of its type or the six digits that authors write.
bool IsCoefficient(const Rewriter& graph, NodeId id, double expected);

// A float scalar, for a rewrite to compute with.
NodeId AddNumber(Rewriter& graph, DType dtype, double value);

// Each gives x if `node` is that function of x and has its shape.
std::optional<NodeId> MatchScaled(const Rewriter& graph, const Node& node, double factor);
std::optional<NodeId> MatchPlusOne(const Rewriter& graph, const Node& node);
std::optional<NodeId> MatchSquare(const Rewriter& graph, const Node& node);
std::optional<NodeId> MatchCube(const Rewriter& graph, const Node& node);

}  // namespace granary
