#include "compiler/weights/lift_weights.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/graph/extents.h"
#include "ir/graph/graph.h"

namespace granary {
namespace {

// WriteWeights evaluates a stored value as a tree, so it recomputes a shared node for each use.
constexpr int kMaxStoredTreeSize = 32;
// How much larger than its leaves a stored value may be: room for Winograd's filters, or padding.
constexpr int64_t kMaxGrowth = 4;
// WriteWeights buffers this many elements of a product's right factor for each one of the result.
constexpr int64_t kMaxStoredDepth = 4;

// When a node is computed.
enum class Time : uint8_t { kCompile, kLoad, kRun };

Time LaterOf(Time a, Time b) { return a == Time::kCompile || b == Time::kRun ? b : a; }

bool IsInlined(const Node& node) {
  return node.op == Op::kConstant && HasOneElement(node.info.shape);
}

Shape WithoutUnitAxes(Shape shape) {
  std::erase_if(shape, IsUnit);
  return shape;
}

// Whether WriteWeights can compute `node`; see LiftedModel::stored.
bool IsStreamable(const Function& function, const Node& node) {
  switch (node.op) {
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kPad:
    case Op::kCast:
    case Op::kBitCast:
    case Op::kDequantize:
      return true;
    case Op::kReshape: {
      const Node& input = function[node.inputs[0]];
      return IsData(input.op) || input.info.rank() == 1 ||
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

bool MustWaitForRun(const Node& node, bool is_body) {
  return node.op == Op::kParameter || ClassOf(node.op) == OpClass::kEffect ||
         !MentionsNoVariable(node) || (is_body && MayFault(node));
}

// Returns the earliest time at which each node can be computed.
std::vector<Time> ChooseTimes(const Function& function, bool is_body) {
  struct Tree {
    int64_t size = 1;
    int64_t leaf_elements = 0;
  };
  std::vector<Time> times(function.nodes.size(), Time::kCompile);
  std::vector<Tree> trees(function.nodes.size());
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    const Node& node = function[id];
    Time& time = times[id];
    for (const NodeId input : node.inputs) time = LaterOf(time, times[input]);
    if (MustWaitForRun(node, is_body)) time = Time::kRun;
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
  Lifter(const Function& function, bool is_body, Function& stored)
      : function_(function),
        stored_(stored),
        times_(ChooseTimes(function, is_body)),
        copies_(function.nodes.size()),
        setup_results_(function.nodes.size()) {}

  LiftedFunction Run() && {
    LiftedModule& run = lifted_.run;
    for (const NodeId id : function_.Parameters()) {
      copies_[id] = Append(run.module.main, function_[id]);
      run.arguments.push_back({ArgumentSource::Kind::kInput, run.arguments.size()});
    }
    for (NodeId id = 0; id < function_.nodes.size(); ++id) {
      if (function_[id].op == Op::kParameter) continue;
      const Time time = times_[id];
      Node node = function_[id];
      for (NodeId& input : node.inputs) input = Use(input, time);
      Function& into = time == Time::kCompile ? stored_ : ModuleAt(time).module.main;
      copies_[id] = Append(into, std::move(node));
    }
    for (const NodeId result : function_.results) {
      run.module.main.results.push_back(Use(result, Time::kRun));
    }
    return std::move(lifted_);
  }

 private:
  static NodeId Append(Function& function, Node node) {
    function.nodes.push_back(std::move(node));
    return function.nodes.size() - 1;
  }

  LiftedModule& ModuleAt(Time time) { return time == Time::kLoad ? lifted_.setup : lifted_.run; }

  // Returns a node with the value of `id` in the function that is computed at `time`.
  NodeId Use(NodeId id, Time time) {
    if (times_[id] == time) return copies_[id];
    if (!IsBetterRecomputed(function_[id], time)) return Import(id, ModuleAt(time));
    Node node = function_[id];
    node.inputs = {Import(node.inputs[0], ModuleAt(time))};
    return Append(ModuleAt(time).module.main, std::move(node));
  }

  // Whether a user at `time` should recompute `node` from its input. A broadcast is free inside a
  // kernel, unlike reading its result. The setup runs once, so it can widen its inputs itself.
  bool IsBetterRecomputed(const Node& node, Time time) const {
    return node.op == Op::kBroadcast ||
           (node.op == Op::kCast && time == Time::kLoad &&
            ByteSize(node.info.dtype) > ByteSize(function_[node.inputs[0]].info.dtype));
  }

  // Makes a value that was computed at an earlier time available in `into`.
  NodeId Import(NodeId id, LiftedModule& into) {
    const Node& node = function_[id];
    if (IsInlined(node)) return Append(into.module.main, node);
    into.arguments.push_back(SourceOf(id));
    return Must(
        into.module.main.Add({.op = Op::kParameter,
                              .attributes = {.dtype = node.info.dtype, .shape = node.info.shape},
                              .origin = node.origin}));
  }

  ArgumentSource SourceOf(NodeId id) {
    if (times_[id] == Time::kCompile) return {ArgumentSource::Kind::kStored, copies_[id]};
    std::vector<NodeId>& results = lifted_.setup.module.main.results;
    if (!setup_results_[id]) {
      setup_results_[id] = results.size();
      results.push_back(copies_[id]);
    }
    return {ArgumentSource::Kind::kDerived, *setup_results_[id]};
  }

  const Function& function_;
  Function& stored_;
  std::vector<Time> times_;
  std::vector<NodeId> copies_;  // Each node's id in the function that computes it.
  std::vector<std::optional<size_t>> setup_results_;
  LiftedFunction lifted_;
};

// `owner` is the node whose body `function` is, or null for main.
void LiftWithBodies(const Function& function, const Node* owner, LiftedModel& model) {
  model.functions.push_back(Lifter(function, owner != nullptr, model.stored).Run());
  if (owner != nullptr) model.functions.back().owner = owner->origin;
  for (const Node& node : function.nodes) {
    for (const auto& body : node.bodies) LiftWithBodies(*body, &node, model);
  }
}

}  // namespace

size_t LiftedModule::InputCount() const {
  return std::ranges::count(arguments, ArgumentSource::Kind::kInput, &ArgumentSource::kind);
}

LiftedModel LiftWeights(const Function& main) {
  LiftedModel model;
  LiftWithBodies(main, nullptr, model);
  return model;
}

}  // namespace granary
