#include "ir/graph/graph.h"

#include <utility>

#include "ir/graph/infer.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

Result<StructInfo> InferAfter(std::span<const Node> earlier, const Node& node,
                              std::span<const Function> callees) {
  for (const NodeId input : node.inputs) {
    if (input >= earlier.size()) return Fail("input %{} does not come before its use", input);
  }
  // Each field of a large tuple has a node, which must not copy the type of the whole.
  if (node.inputs.size() == 1) return Infer(node, {&earlier[node.inputs[0]].info, 1}, callees);
  std::vector<StructInfo> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodeId input : node.inputs) inputs.push_back(earlier[input].info);
  return Infer(node, inputs, callees);
}

}  // namespace

Result<NodeId> Function::Add(Node node, std::span<const Function> callees) {
  node.info = GRANARY_TRY(InferAfter(nodes, node, callees));
  nodes.push_back(std::move(node));
  return static_cast<NodeId>(nodes.size() - 1);
}

std::vector<NodeId> Function::Parameters() const {
  std::vector<NodeId> parameters;
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].op == Op::kParameter) parameters.push_back(id);
  }
  return parameters;
}

std::vector<NodeId> Function::Effects() const {
  std::vector<NodeId> effects;
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (ClassOf(nodes[id].op) == OpClass::kEffect) effects.push_back(id);
  }
  return effects;
}

StructInfo Function::Signature() const {
  StructInfo result{.kind = StructInfo::Kind::kTuple};
  for (const NodeId id : results) result.fields.push_back(nodes[id].info);
  StructInfo signature{.kind = StructInfo::Kind::kFunction};
  for (const NodeId id : Parameters()) signature.fields.push_back(nodes[id].info);
  signature.fields.push_back(results.size() == 1 ? result.fields.front() : result);
  return signature;
}

std::vector<int> Function::UseCounts() const {
  std::vector<int> counts(nodes.size());
  for (const Node& node : nodes) {
    for (const NodeId input : node.inputs) ++counts[input];
  }
  for (const NodeId result : results) ++counts[result];
  return counts;
}

Status Verify(const Function& function, std::span<const Function> callees) {
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    const Node& node = function[id];
    for (const auto& body : node.bodies)
      GRANARY_TRY(WithContext(Format("in %{}", id), Verify(*body)));
    const StructInfo info = GRANARY_TRY(WithContext(
        Format("%{}", id), InferAfter(std::span(function.nodes).first(id), node, callees)));
    if (info != node.info) return Fail("%{} is {}, not {}", id, Print(info), Print(node.info));
  }
  for (const NodeId result : function.results) {
    if (result >= function.nodes.size()) return Fail("result %{} does not exist", result);
  }
  return {};
}

Status Verify(const Module& module) {
  const std::span functions(module.functions);
  for (size_t i = 0; i < functions.size(); ++i) {
    GRANARY_TRY(WithContext(Format("function {}", i), Verify(functions[i], functions.first(i))));
  }
  return Verify(module.main, functions);
}

bool MayFault(const Node& node) {
  switch (node.op) {
    case Op::kDiv:
    case Op::kRem:
    case Op::kMod:
      return IsInteger(node.info.dtype);
    default:
      return IsGather(node.op) || IsScatter(node.op);
  }
}

}  // namespace granary
