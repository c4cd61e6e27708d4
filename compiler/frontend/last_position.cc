#include "compiler/frontend/last_position.h"

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "ir/expr/simplify.h"
#include "ir/graph/extents.h"

namespace granary::frontend {
namespace {

bool HasPositions(const Node& node) {
  return node.info.rank() >= 2 && !IsUnit(node.info.shape.end()[-2]);
}

// Returns how many of the node's leading inputs it reads position by position. It is 0 if the node
// mixes positions, or would lose a fault with them.
size_t PositionwiseInputs(const Node& node) {
  if (MayFault(node)) return 0;
  if (ClassOf(node.op) == OpClass::kElementwise) return node.inputs.size();
  const int64_t last = node.info.rank() - 1;
  switch (node.op) {
    case Op::kMatMul:
      return 1;
    case Op::kLayerNorm:
    case Op::kRmsNorm:
    case Op::kSoftmax:
      return node.attributes.axis == last ? 1 : 0;
    case Op::kReduceSum:
    case Op::kReduceMean:
      return node.attributes.axes == std::vector{last} ? 1 : 0;
    default:
      return 0;
  }
}

struct Narrowing {
  std::vector<bool> is_narrowed;  // Whether each node need only compute its last position.
  std::map<NodeId, std::set<size_t>> fields;  // The results of each if that are narrowed.
};

Narrowing FindNarrowing(const Function& function, const std::set<size_t>& results) {
  const std::vector<int> uses = function.UseCounts();
  std::vector<int> narrow_uses(uses.size());
  for (const size_t result : results) ++narrow_uses[function.results[result]];
  Narrowing found{std::vector<bool>(uses.size())};
  for (NodeId id = uses.size(); id-- > 0;) {
    const Node& node = function[id];
    if (uses[id] == 0 || narrow_uses[id] < uses[id] || !HasPositions(node)) continue;
    const bool is_of_if = node.op == Op::kField && function[node.inputs[0]].op == Op::kIf;
    if (is_of_if) found.fields[node.inputs[0]].insert(node.attributes.index);
    const size_t inputs = PositionwiseInputs(node);
    found.is_narrowed[id] = is_of_if || inputs > 0;
    for (size_t i = 0; i < inputs; ++i) ++narrow_uses[node.inputs[i]];
  }
  return found;
}

}  // namespace

Function KeepLastPosition(const Function& function, const std::set<size_t>& results) {
  const auto [is_narrowed, fields] = FindNarrowing(function, results);
  Function built;
  std::vector<NodeId> ids;
  const auto last_of = [&](NodeId id) {
    const Node& node = function[id];
    if (is_narrowed[id] || !HasPositions(node)) return ids[id];
    const size_t rank = node.info.rank();
    Attributes slice = {
        .shape = node.info.shape, .starts = Shape(rank, 0), .steps = std::vector<int64_t>(rank, 1)};
    const Expr positions = std::exchange(slice.shape[rank - 2], 1);
    slice.starts[rank - 2] = Simplify(positions - 1);
    if (!positions.AsInteger()) {
      const Attributes check = {.values = {LessEqual(1, positions)}};
      Must(built.Add({Op::kRequire, {}, check, {}, "--last-position"}));
    }
    return Must(built.Add({Op::kSlice, {ids[id]}, slice, {}, node.origin}));
  };

  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    Node node = function[id];
    const size_t narrowed = is_narrowed[id] ? PositionwiseInputs(node) : 0;
    for (size_t i = 0; NodeId& input : node.inputs)
      input = i++ < narrowed ? last_of(input) : ids[input];
    if (const auto narrow = fields.find(id); narrow != fields.end()) {
      for (auto& body : node.bodies)
        body = std::make_shared<const Function>(KeepLastPosition(*body, narrow->second));
    }
    ids.push_back(Must(built.Add(std::move(node))));
  }
  for (size_t i = 0; const NodeId id : function.results)
    built.results.push_back(results.contains(i++) ? last_of(id) : ids[id]);
  return built;
}

}  // namespace granary::frontend
