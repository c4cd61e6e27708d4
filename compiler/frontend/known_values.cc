#include "compiler/frontend/known_values.h"

#include <algorithm>
#include <set>

#include "compiler/lower/evaluate.h"
#include "ir/expr/scalar.h"

namespace granary::frontend {
namespace {

// The budget of elements read and written for one model, which amounts to a few seconds.
constexpr int64_t kMaxComputedElements = int64_t{1} << 22;

// Returns whether the cost of `op` is bounded by the sizes of its inputs and its output.
bool TakesLinearTime(Op op) {
  return ClassOf(op) != OpClass::kContraction && op != Op::kMaxPool && op != Op::kSumPool &&
         op != Op::kPickBoxes && op != Op::kDeterminant;
}

}  // namespace

std::vector<int64_t> IntegersIn(const TensorData& data) {
  std::vector<int64_t> integers(data.ElementCount());
  for (int64_t position = 0; position < std::ssize(integers); ++position) {
    integers[position] = ReadScalar(data.dtype, data.bytes.view, position).integer;
  }
  return integers;
}

void KnownValues::OnNodeAdded() {
  const Node& node = function_.nodes.back();
  is_known_.push_back(node.op != Op::kParameter && ClassOf(node.op) != OpClass::kEffect &&
                      node.attributes.IsStatic() &&
                      std::ranges::all_of(node.inputs, [&](NodeId id) { return Has(id); }));
}

Result<TensorData> KnownValues::Compute(NodeId id) {
  GRANARY_CHECK(Has(id));
  std::set<NodeId> missing;
  for (std::vector<NodeId> pending = {id}; !pending.empty();) {
    const NodeId needed = pending.back();
    pending.pop_back();
    if (computed_.contains(needed) || !missing.insert(needed).second) continue;
    pending.insert(pending.end(), function_[needed].inputs.begin(), function_[needed].inputs.end());
  }
  for (const NodeId needed : missing) GRANARY_TRY(ComputeNode(needed));  // Inputs have lower ids.
  return computed_.at(id);
}

Status KnownValues::ComputeNode(NodeId id) {
  const Node& node = function_[id];
  if (IsData(node.op)) {
    computed_[id] = node.data;
    return {};
  }
  if (node.op == Op::kReshape) {
    TensorData& data = computed_[id] = computed_.at(node.inputs[0]);
    data.shape = *StaticExtents(node.info.shape);
    return {};
  }
  std::vector<TensorData> inputs;
  int64_t elements = *ElementCount(node.info.shape).AsInteger();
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

}  // namespace granary::frontend
