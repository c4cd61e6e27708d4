#include "compiler/onnx/state_checks.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/expr/dimension_name.h"
#include "ir/expr/simplify.h"
#include "ir/graph/loop.h"

namespace granary::onnx_import {
namespace {

// These are the names that Hugging Face's models give their inputs, and that exporters keep.
constexpr std::string_view kMask = "attention_mask";
constexpr auto kPositions = std::to_array<std::string_view>({"position_ids", "cache_position"});

bool IsKnownAtStart(const Function& function, const Expr& extent) {
  return std::ranges::none_of(BoundVariables(function), [&](const Expr& variable) {
    return Mentions(extent, variable.name());
  });
}

// Moves the last node, which has no inputs and no uses, to just after the parameters.
void MoveLastToStart(Function& function) {
  const NodeId start = function.Parameters().back() + 1;
  std::rotate(function.nodes.begin() + start, function.nodes.end() - 1, function.nodes.end());
  const auto renumber = [&](std::vector<NodeId>& ids) {
    for (NodeId& id : ids) id += id >= start ? 1 : 0;
  };
  for (Node& node : function.nodes) renumber(node.inputs);
  renumber(function.results);
}

class CacheChecker {
 public:
  CacheChecker(Function& function, Expr length) : function_(function), length_(std::move(length)) {}

  void CheckExtent(NodeId input, const Expr& extent) {
    origin_ = Format("input '{}', which must cover the state's positions and the new ones",
                     function_[input].origin);
    Add(Op::kRequire, {}, {.values = {Equal(extent, length_)}});
    // Its message says more than those of the model's own checks.
    if (IsKnownAtStart(function_, length_)) MoveLastToStart(function_);
  }

  // Padding takes a place in the cache, but need not count as a position.
  void CheckPositions(NodeId input, std::optional<NodeId> mask) {
    const std::string name = function_[input].origin;
    const Expr count = ElementCount(function_[input].info.shape);
    origin_ = Format("input '{}', which must go on from the state's positions", name);
    const Expr last = BindLargest("last_of_" + name, AsI64(input));
    Expr agrees = Equal(last + 1, length_);
    if (mask) {
      const NodeId sums = Add(Op::kReduceSum, {AsI64(*mask)}, {.axes = {1}});
      agrees = Or(agrees, Equal(last + 1, BindLargest("unmasked_for_" + name, sums)));
    }
    Add(Op::kRequire, {}, {.values = {Or(agrees, Equal(count, 0))}});
  }

 private:
  NodeId Add(Op op, std::vector<NodeId> inputs, Attributes attributes = {}) {
    return Must(function_.Add({op, std::move(inputs), std::move(attributes), {}, origin_}));
  }

  NodeId AsI64(NodeId id) { return Add(Op::kCast, {id}, {.dtype = DType::kI64}); }

  // The dot keeps the variable apart from the model's own.
  Expr BindLargest(const std::string& name, NodeId id) {
    const Expr count = Simplify(ElementCount(function_[id].info.shape));
    const NodeId largest =
        Add(Op::kReduceMax, {Add(Op::kReshape, {id}, {.shape = {count}})}, {.axes = {0}});
    const NodeId natural = Add(Op::kMax, {largest, Add(Op::kIntegers, {}, {.values = {0}})});
    Expr variable = Expr::Variable(name + ".state");
    Add(Op::kBind, {Add(Op::kReshape, {natural})}, {.shape = {variable}});
    return variable;
  }

  Function& function_;
  Expr length_;
  std::string origin_;
};

}  // namespace

void CheckAgainstCache(Function& function, std::span<const NodeId> inputs, const Expr& length,
                       std::span<const Expr> namesakes) {
  CacheChecker checker(function, length);
  // An output that is named after a part of its own length has a stale name.
  const auto is_whole = [&](const Expr& extent) {
    return std::ranges::contains(namesakes, extent) && !extent.AsInteger() &&
           !Mentions(InDimensionNames(length), DimensionName(extent.name()));
  };
  const auto holds_integers = [&](NodeId id) {
    const DType dtype = function[id].info.dtype;
    return IsInteger(dtype) || dtype == DType::kBool;
  };
  const auto mask =
      std::ranges::find_if(inputs, [&](NodeId id) { return function[id].origin == kMask; });
  const bool has_mask = mask != inputs.end();
  // A mask for each query, as in speculative decoding, gives the positions another meaning.
  const bool is_sequential =
      !has_mask || (function[*mask].info.rank() == 2 && holds_integers(*mask));
  for (const NodeId input : inputs) {
    // A check adds nodes, so no reference to one may outlive it.
    for (const Expr& extent : Shape(function[input].info.shape)) {
      if (is_whole(extent)) checker.CheckExtent(input, extent);
    }
    if (is_sequential && std::ranges::contains(kPositions, function[input].origin) &&
        holds_integers(input) && function[input].info.rank() <= 2) {
      checker.CheckPositions(input, has_mask ? std::optional(*mask) : std::nullopt);
    }
  }
}

}  // namespace granary::onnx_import
