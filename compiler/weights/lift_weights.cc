#include "compiler/weights/lift_weights.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/graph/extents.h"
#include "ir/graph/faults.h"

namespace granary {
namespace {

// The writer recurses over a stored value's tree and shares nothing between branches.
constexpr int kMaxStoredTreeSize = 32;
// How much larger than its leaves a stored value may be: room for Winograd's filters, or padding.
constexpr int64_t kMaxGrowth = 4;
// The writer holds this many elements of a product's right factor for each one of the result.
constexpr int64_t kMaxStoredDepth = 4;

// In the order in which they happen.
enum class Time : uint8_t { kCompile, kLoad, kRun };

bool IsInlined(const Node& node) {
  return node.op == Op::kConstant && HasOneElement(node.info.shape);
}

Shape WithoutUnitAxes(Shape shape) {
  std::erase_if(shape, IsUnit);
  return shape;
}

bool IsStreamable(const Function& function, const Node& node) {
  switch (node.op) {
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kPad:
    case Op::kCast:
      return true;
    case Op::kReshape: {
      const Node& input = function[node.inputs[0]];
      return IsData(input.op) ||
             WithoutUnitAxes(input.info.shape) == WithoutUnitAxes(node.info.shape);
    }
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kDiv:
    case Op::kSqrt:
      return IsFloat(node.info.dtype);
    case Op::kMatMul: {
      const Node& left = function[node.inputs[0]];
      return left.op == Op::kConstant && left.info.dtype == DType::kF32 && left.info.rank() == 2 &&
             left.data.shape[1] > 0 && left.data.shape[1] <= kMaxStoredDepth;
    }
    default:
      return false;
  }
}

bool MustWaitForRun(const Node& node, Runs runs) {
  return node.op == Op::kParameter || ClassOf(node.op) == OpClass::kEffect ||
         !MentionsNoVariable(node) || (runs == Runs::kPerhaps && MayFault(node));
}

// When each node is computed.
std::vector<Time> ChooseTimes(const Function& function, Runs runs) {
  struct Tree {
    int64_t size = 1;
    int64_t leaf_elements = 0;
  };
  std::vector<Time> times(function.nodes.size(), Time::kCompile);
  std::vector<Tree> trees(function.nodes.size());
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    const Node& node = function[id];
    Time& time = times[id];
    for (const NodeId input : node.inputs) time = std::max(time, times[input]);
    if (MustWaitForRun(node, runs)) time = Time::kRun;
    if (time != Time::kCompile) continue;

    const int64_t elements = StaticCount(node.info.shape).value();
    Tree& tree = trees[id];
    if (IsData(node.op)) {
      tree.leaf_elements = elements;
    } else if (IsStreamable(function, node)) {
      for (const NodeId input : node.inputs) {
        tree.size += trees[input].size;
        tree.leaf_elements += trees[input].leaf_elements;
      }
      if (tree.size > kMaxStoredTreeSize || elements > kMaxGrowth * tree.leaf_elements) {
        time = Time::kLoad;
      }
    } else {
      time = Time::kLoad;
    }
  }
  return times;
}

class Lifter {
 public:
  Lifter(const Function& function, Runs runs, Function& stored)
      : function_(function),
        stored_(stored),
        times_(ChooseTimes(function, runs)),
        copies_(function.nodes.size()),
        setup_results_(function.nodes.size()) {}

  LiftedFunction Run() && {
    LiftedPart& run = lifted_.run;
    for (const NodeId id : function_.Parameters()) {
      copies_[id] = Append(run.function, function_[id]);
      run.sources.push_back({LiftedPart::Source::Kind::kInput, run.sources.size()});
    }
    for (NodeId id = 0; id < function_.nodes.size(); ++id) {
      if (function_[id].op == Op::kParameter) continue;
      const Time time = times_[id];
      Node node = function_[id];
      for (NodeId& input : node.inputs) input = Use(input, time);
      Function& into = time == Time::kCompile ? stored_ : StageAt(time).function;
      copies_[id] = Append(into, std::move(node));
    }
    for (const NodeId result : function_.results) {
      run.function.results.push_back(Use(result, Time::kRun));
    }
    return std::move(lifted_);
  }

 private:
  static NodeId Append(Function& function, Node node) {
    function.nodes.push_back(std::move(node));
    return function.nodes.size() - 1;
  }

  LiftedPart& StageAt(Time time) { return time == Time::kLoad ? lifted_.setup : lifted_.run; }

  // The value of `id`, as a node of the function that is computed at `time`.
  NodeId Use(NodeId id, Time time) {
    if (times_[id] == time) return copies_[id];
    if (!IsBetterRepeated(function_[id], time)) return Import(id, StageAt(time));
    Node node = function_[id];
    node.inputs = {Import(node.inputs[0], StageAt(time))};
    return Append(StageAt(time).function, std::move(node));
  }

  // Within a kernel a broadcast is free, and reading its copies is not. And what is read only once
  // is not worth storing in a wider type.
  bool IsBetterRepeated(const Node& node, Time time) const {
    return node.op == Op::kBroadcast ||
           (node.op == Op::kCast && time == Time::kLoad &&
            ByteSize(node.info.dtype) > ByteSize(function_[node.inputs[0]].info.dtype));
  }

  NodeId Import(NodeId id, LiftedPart& stage) {
    const Node& node = function_[id];
    if (IsInlined(node)) return Append(stage.function, node);
    stage.sources.push_back(SourceOf(id));
    return Must(
        stage.function.Add({.op = Op::kParameter,
                            .attributes = {.dtype = node.info.dtype, .shape = node.info.shape},
                            .origin = node.origin}));
  }

  LiftedPart::Source SourceOf(NodeId id) {
    if (times_[id] == Time::kCompile) return {LiftedPart::Source::Kind::kStored, copies_[id]};
    std::vector<NodeId>& results = lifted_.setup.function.results;
    if (!setup_results_[id]) {
      setup_results_[id] = results.size();
      results.push_back(copies_[id]);
    }
    return {LiftedPart::Source::Kind::kDerived, *setup_results_[id]};
  }

  const Function& function_;
  Function& stored_;
  std::vector<Time> times_;
  std::vector<NodeId> copies_;  // Each in the function of its time.
  std::vector<std::optional<size_t>> setup_results_;
  LiftedFunction lifted_;
};

}  // namespace

LiftedFunction LiftWeights(const Function& function, Runs runs, Function& stored) {
  return Lifter(function, runs, stored).Run();
}

}  // namespace granary
