// The framework of most passes. It rebuilds a function node by node, and a rule may replace each.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Holds the function that has been built so far. References to its nodes stay valid until the rule
// returns.
class Rewriter {
 public:
  // A rule gets a node whose inputs are already rewritten. It returns a node with the same value
  // and struct info, or nothing to keep the original. It may add up to 256 nodes, and 8 more for
  // each of the node's inputs.
  using Rule = std::function<std::optional<NodeId>(Rewriter& graph, const Node& node)>;

  // Applies `rule` to each node but the effects, and then removes dead code. What the rule adds
  // goes where the node was, so it comes after every effect that guards the node or binds its
  // variables.
  static Function Apply(Function function, const Rule& rule);

  const Node& operator[](NodeId id) const { return built_[id]; }
  const Shape& ShapeOf(NodeId id) const { return built_[id].info.shape; }
  // Whether a node depends on no parameter, effect or variable, so that LiftWeights can lift it.
  bool IsFixed(NodeId id) const { return is_fixed_[id]; }
  // Whether a node has several uses. They were counted before the pass, so the answer may guide a
  // heuristic but must not decide correctness.
  bool IsShared(NodeId id) const { return uses_[id] > 1; }
  // Returns the id that the current node gets if it is kept and the rule adds nothing more.
  NodeId NextId() const { return built_.nodes.size(); }

  // Appends a node, which must be well typed. Unless it has an origin, it takes that of the node
  // being rewritten.
  NodeId Add(Node node);
  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {});
  // Does the same, but returns nothing if the node is not well typed.
  std::optional<NodeId> TryAdd(Op op, std::vector<NodeId> inputs, Attributes attributes);
  // Appends the same operation as `like`, on other inputs.
  NodeId AddLike(const Node& like, std::vector<NodeId> inputs);

 private:
  Result<NodeId> Append(Node node);
  void MakeRoomFor(const Node& node);
  NodeId NoteLastNode();

  Function built_;
  std::vector<bool> is_fixed_;
  std::vector<int> uses_;
  const std::string* origin_ = nullptr;
};

}  // namespace granary
