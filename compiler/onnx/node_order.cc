#include "compiler/onnx/node_order.h"

#include <cstdint>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace granary::onnx_import {
namespace {

using Names = std::vector<std::string_view>;

Names Captures(const ModelGraph& body);

Names Reads(const ModelNode& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const ModelAttribute& attribute : node.attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute.value))
      names.append_range(Captures(**body));
  }
  return names;
}

// Returns the names that a body reads from enclosing graphs.
Names Captures(const ModelGraph& body) {
  std::unordered_set<std::string_view> own;
  Names names;
  for (const DeclaredTensor& input : body.inputs) own.insert(input.name);
  for (const auto& [name, data] : body.initializers) own.insert(name);
  for (const ModelNode& node : body.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    names.append_range(Reads(node));
  }
  for (const DeclaredTensor& output : body.outputs) names.push_back(output.name);
  std::erase_if(names, [&](std::string_view name) { return own.contains(name); });
  return names;
}

}  // namespace

// A depth-first search, without recursion because a chain of nodes may be very long.
std::vector<const ModelNode*> InTopologicalOrder(
    const std::vector<ModelNode>& nodes,
    const std::function<bool(const std::string&)>& is_defined) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& name : nodes[index].outputs) {
      if (!name.empty() && !is_defined(name)) producers.emplace(name, index);
    }
  }

  enum class State : uint8_t { kNew, kOpen, kPlaced };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<const ModelNode*> order;
  std::vector<size_t> pending;
  for (size_t index = nodes.size(); index-- > 0;) pending.push_back(index);
  while (!pending.empty()) {
    const size_t index = pending.back();
    if (states[index] != State::kNew) {
      if (std::exchange(states[index], State::kPlaced) == State::kOpen)
        order.push_back(&nodes[index]);
      pending.pop_back();
      continue;
    }
    states[index] = State::kOpen;
    for (const std::string_view name : Reads(nodes[index]) | std::views::reverse) {
      const auto producer = producers.find(name);
      if (producer != producers.end() && states[producer->second] == State::kNew)
        pending.push_back(producer->second);
    }
  }
  return order;
}

}  // namespace granary::onnx_import
