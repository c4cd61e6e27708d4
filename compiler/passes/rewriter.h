// The frame of most passes: a function is rebuilt node by node, and a rule may replace each one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// The function built so far. References to its nodes stay valid until the rule returns.
class Rewriter {
 public:
  // Sees a node whose inputs are already rewritten. Returns a node with the same value and struct
  // info, or nothing to keep it. A rule adds at most a few dozen nodes, and a few more for each
  // input.
  using Rule = std::function<std::optional<NodeId>(Rewriter& graph, const Node& node)>;

  // Also removes dead code. The rule never sees an effect, and what it adds goes where the node
  // was, so it comes after every effect that guards the node or binds its variables.
  static Function Apply(Function function, const Rule& rule);

  const Node& operator[](NodeId id) const { return built_[id]; }
  const Shape& ShapeOf(NodeId id) const { return built_[id].info.shape; }
  // Whether it depends on no parameter, effect or variable, and so will be lifted out of the model.
  bool IsFixed(NodeId id) const { return is_fixed_[id]; }
  // As counted before the pass, so it may guide a choice but must not decide correctness.
  bool IsShared(NodeId id) const { return uses_[id] > 1; }
  // The id that the current node gets if it is kept and the rule adds nothing more.
  NodeId NextId() const { return built_.nodes.size(); }

  // A new node takes the origin of the one being rewritten, unless it has its own.
  NodeId Add(Node node);
  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {});
  // For a node that may not fit together.
  std::optional<NodeId> TryAdd(Op op, std::vector<NodeId> inputs, Attributes attributes);
  // The same operation as `like`, on other inputs.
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
