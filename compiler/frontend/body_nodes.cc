#include "compiler/frontend/body_nodes.h"

namespace granary::frontend {
namespace {

std::set<NodeId> LiveNodes(const Function& all, const KnownValues& known, const BodyNodes& body) {
  std::vector<NodeId> pending = body.results;
  for (const NodeId id : body.nodes) {
    const Op op = all[id].op;
    if (op == Op::kParameter || ClassOf(op) == OpClass::kEffect) pending.push_back(id);
  }
  std::set<NodeId> live;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!live.insert(id).second || !(body.nodes.contains(id) || known.Has(id))) continue;
    pending.insert(pending.end(), all[id].inputs.begin(), all[id].inputs.end());
  }
  return live;
}

}  // namespace

std::set<NodeId> Captures(const Function& all, const KnownValues& known, const BodyNodes& body) {
  std::set<NodeId> captures = LiveNodes(all, known, body);
  std::erase_if(captures, [&](NodeId id) { return body.nodes.contains(id) || known.Has(id); });
  return captures;
}

Function Extract(const Function& all, const KnownValues& known, const BodyNodes& body,
                 const std::set<NodeId>& captures) {
  Function extracted;
  std::map<NodeId, NodeId> ids;
  const auto put = [&](NodeId id, Node node) {
    if (!ids.emplace(id, extracted.nodes.size()).second) return;
    for (NodeId& input : node.inputs) input = ids.at(input);
    extracted.nodes.push_back(std::move(node));
  };
  for (const NodeId id : body.nodes) {
    if (all[id].op == Op::kParameter) put(id, all[id]);
  }
  for (const NodeId id : captures) {
    const Node& outer = all[id];
    put(id, {.op = Op::kParameter,
             .attributes = {.dtype = outer.info.dtype, .shape = outer.info.shape},
             .origin = outer.origin,
             .info = outer.info});
  }
  for (const NodeId id : LiveNodes(all, known, body)) put(id, all[id]);
  for (const NodeId id : body.results) extracted.results.push_back(ids.at(id));
  return extracted;
}

}  // namespace granary::frontend
