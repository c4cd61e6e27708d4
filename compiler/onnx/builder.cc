#include "compiler/onnx/builder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/onnx/extents.h"
#include "compiler/ops/evaluate.h"

namespace granary::onnx_import {
namespace {

// Of the elements read and written for all of a model's shapes, axes and the like: a few seconds.
constexpr int64_t kMaxComputedElements = int64_t{1} << 22;

// Whether the work of `op` is bounded by the sizes of its inputs and its output.
bool TakesLinearTime(Op op) {
  return ClassOf(op) != OpClass::kContraction && op != Op::kMaxPool && op != Op::kSumPool;
}

}  // namespace

Result<Value> Builder::Add(Node node) {
  if (node.origin.empty()) node.origin = origin_;
  const bool is_known = node.op != Op::kParameter &&
                        std::ranges::all_of(node.inputs, [&](NodeId id) { return is_known_[id]; });
  const NodeId id = GRANARY_TRY(function_.Add(std::move(node)));
  is_known_.push_back(is_known);
  const StructInfo& info = function_[id].info;
  return Value{this, id, info.dtype, info.shape};
}

Result<TensorData> Builder::Compute(const Value& value) {
  GRANARY_CHECK(IsKnown(value));
  std::set<NodeId> missing;
  for (std::vector<NodeId> pending = {value.id}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (computed_.contains(id) || !missing.insert(id).second) continue;
    pending.insert(pending.end(), function_[id].inputs.begin(), function_[id].inputs.end());
  }
  for (const NodeId id : missing) GRANARY_TRY(ComputeNode(id));  // Inputs have lower ids.
  return computed_.at(value.id);
}

Status Builder::ComputeNode(NodeId id) {
  const Node& node = function_[id];
  if (node.op == Op::kConstant || node.op == Op::kWeight) {
    computed_[id] = node.data;
    return {};
  }
  std::vector<TensorData> inputs;
  int64_t elements = GRANARY_TRY(CountElements(FixedExtents(node.info.shape)));
  for (const NodeId input : node.inputs) {
    elements += inputs.emplace_back(computed_.at(input)).ElementCount();
  }
  if (!TakesLinearTime(node.op) || elements > kMaxComputedElements - computed_elements_) {
    return Fail("node '{}' is too much work to compute at compile time", node.origin);
  }
  computed_elements_ += elements;
  computed_[id] =
      GRANARY_TRY(WithContext(Format("node '{}'", node.origin), Evaluate(node, inputs)));
  return {};
}

Function Builder::Finish(std::vector<NodeId> results) && {
  function_.results = std::move(results);
  return std::move(function_);
}

}  // namespace granary::onnx_import
