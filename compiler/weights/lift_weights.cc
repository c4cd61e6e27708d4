#include "compiler/weights/lift_weights.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/weights/weight_graph.h"
#include "ir/graph/extents.h"
#include "ir/graph/graph.h"

namespace granary {
namespace {

NodeId Append(Function& function, Node node) {
  function.nodes.push_back(std::move(node));
  return function.nodes.size() - 1;
}

bool IsInlined(const Node& node) {
  return node.op == Op::kConstant && HasOneElement(node.info.shape);
}

// Whether the node relates every position of a long sequence to every other, as a causal mask does.
// That is far too large to keep, and costs little in the kernel that reads it.
bool RelatesPositions(const Function& function, const Node& node) {
  constexpr int64_t kLongSequence = 2048;
  return ClassOf(node.op) == OpClass::kElementwise && node.inputs.size() == 2 &&
         std::ranges::all_of(node.inputs, [&](NodeId input) {
           const StructInfo& info = function[input].info;
           const int64_t count = StaticCount(info.shape).value_or(0);
           return IsInteger(info.dtype) && count > kLongSequence &&
                  StaticCount(node.info.shape).value_or(0) / count > kLongSequence;
         });
}

bool MustWaitForRun(const Function& function, const Node& node, bool is_body) {
  return node.op == Op::kParameter || ClassOf(node.op) == OpClass::kEffect ||
         node.attributes.is_deferred || !MentionsNoVariable(node) || (is_body && MayFault(node)) ||
         RelatesPositions(function, node);
}

// Returns the axes of the transpose that undoes one by `axes`.
std::vector<int64_t> Inverse(const std::vector<int64_t>& axes) {
  std::vector<int64_t> inverse(axes.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return inverse;
}

// Given the transpose of a gather's table by `axes`, makes `gather` read that instead, and returns
// a node with the gather's old value.
NodeId GatherFromTranspose(Function& function, Node gather, const std::vector<int64_t>& axes) {
  const int64_t axis = gather.attributes.axis;
  const int64_t index_rank = function[gather.inputs[1]].info.rank();
  std::vector<int64_t> order;  // The old result's axes, in the order that the new one has them.
  for (const int64_t each : axes) {
    for (int64_t i = 0; each == axis && i < index_rank; ++i) order.push_back(axis + i);
    if (each != axis) order.push_back(each < axis ? each : each + index_rank - 1);
  }
  gather.attributes.axis = Inverse(axes)[axis];
  Node transpose{.op = Op::kTranspose, .attributes = {.axes = Inverse(order)}};
  transpose.origin = gather.origin;
  transpose.inputs = {Must(function.Add(std::move(gather)))};
  return Must(function.Add(std::move(transpose)));
}

class Lifter {
 public:
  LiftedModel Run(const Function& main) && {
    Collect(main, nullptr);
    graph_.ChooseTimes();
    setup_results_.resize(graph_.size());
    copies_.resize(graph_.size());
    for (const bool is_derived : {false, true}) {
      for (NodeId id = 0; id < graph_.size(); ++id) {
        if (graph_[id].is_derived == is_derived) copies_[id] = AddLifted(graph_[id]);
      }
    }
    for (const Source& source : sources_) model_.functions.push_back(WhatRemains(source));
    return std::move(model_);
  }

 private:
  // Main or a body, before lifting.
  struct Source {
    const Function* function;
    const Node* owner;                          // The node whose body it is, or null for main.
    std::vector<std::optional<NodeId>> values;  // For each node that is lifted, its value.
  };

  // Adds the work that can be lifted from a function and its bodies to the graph.
  void Collect(const Function& function, const Node* owner) {
    std::vector<std::optional<NodeId>> values;
    const auto note_read = [&](NodeId id, WeightGraph::Read read) {
      if (!values[id]) return;
      graph_.NoteRead(*values[id], read);
      if (function[id].op == Op::kBroadcast)
        graph_.NoteRead(graph_[*values[id]].inputs[0], WeightGraph::Read::kWhole);
    };
    for (const Node& node : function.nodes) {
      std::vector<NodeId> inputs;
      for (const NodeId input : node.inputs) {
        if (values[input]) inputs.push_back(*values[input]);
      }
      if (inputs.size() == node.inputs.size() &&
          !MustWaitForRun(function, node, owner != nullptr)) {
        values.emplace_back(graph_.Add(node, std::move(inputs)));
        continue;
      }
      values.emplace_back();
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const bool is_table = node.op == Op::kGather && i == 0;
        note_read(node.inputs[i],
                  is_table ? WeightGraph::Read::kGathered : WeightGraph::Read::kWhole);
      }
    }
    for (const NodeId result : function.results) note_read(result, WeightGraph::Read::kWhole);

    sources_.push_back({&function, owner, std::move(values)});
    for (const Node& node : function.nodes) {
      for (const auto& body : node.bodies) Collect(*body, &node);
    }
  }

  // Appends a value to the function that computes it, and returns its id there.
  NodeId AddLifted(const WeightGraph::Value& value) {
    Node node = *value.node;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const NodeId input = value.inputs[i];
      node.inputs[i] = value.is_derived ? Use(input, model_.setup) : copies_[input];
    }
    return Append(value.is_derived ? model_.setup.module.main : model_.stored, std::move(node));
  }

  LiftedFunction WhatRemains(const Source& source) {
    const Function& function = *source.function;
    LiftedFunction lifted{.owner = source.owner != nullptr ? source.owner->origin : ""};
    LiftedModule& run = lifted.run;
    Function& main = run.module.main;
    std::vector<NodeId> ids(function.nodes.size());
    const auto use = [&](NodeId id) {
      return source.values[id] ? Use(*source.values[id], run) : ids[id];
    };
    for (const NodeId id : function.Parameters()) {
      ids[id] = Append(main, function[id]);
      run.arguments.push_back({ArgumentSource::Kind::kInput, run.arguments.size()});
    }
    for (NodeId id = 0; id < function.nodes.size(); ++id) {
      if (source.values[id] || function[id].op == Op::kParameter) continue;
      Node node = function[id];
      const auto table = node.op == Op::kGather ? source.values[node.inputs[0]] : std::nullopt;
      if (const auto transposed = table ? graph_[*table].transposed : std::nullopt) {
        node.inputs = {Import(*transposed, run), use(node.inputs[1])};
        ids[id] = GatherFromTranspose(main, std::move(node), StoredAxesOf(*table));
      } else {
        for (NodeId& input : node.inputs) input = use(input);
        ids[id] = Append(main, std::move(node));
      }
    }
    for (const NodeId result : function.results) main.results.push_back(use(result));
    return lifted;
  }

  // Returns a node of `into`, which is the setup or a run, that has the value `id`.
  NodeId Use(NodeId id, LiftedModule& into) {
    const WeightGraph::Value& value = graph_[id];
    const bool is_setup = &into == &model_.setup;
    if (value.is_derived && is_setup) return copies_[id];
    if (!IsBetterRecomputed(value, is_setup)) return Import(id, into);
    Node node = *value.node;
    node.inputs = {Import(value.inputs[0], into)};
    return Append(into.module.main, std::move(node));
  }

  // Whether a user should recompute a value from its input. A broadcast is free inside a kernel,
  // unlike reading its result. The setup runs once, so it can widen its inputs itself.
  bool IsBetterRecomputed(const WeightGraph::Value& value, bool is_setup) const {
    const Node& node = *value.node;
    return node.op == Op::kBroadcast ||
           (node.op == Op::kCast && is_setup &&
            ByteSize(node.info.dtype) > ByteSize(graph_[value.inputs[0]].node->info.dtype));
  }

  // Makes a value that was computed at an earlier time available in `into`.
  NodeId Import(NodeId id, LiftedModule& into) {
    const WeightGraph::Value& value = graph_[id];
    const Node& node = *value.node;
    Function& main = into.module.main;
    if (IsInlined(node)) return Append(main, node);
    if (value.transposed) {
      return Must(main.Add({.op = Op::kTranspose,
                            .inputs = {Import(*value.transposed, into)},
                            .attributes = {.axes = Inverse(StoredAxesOf(id))},
                            .origin = node.origin}));
    }
    into.arguments.push_back(SourceOf(id));
    return Must(main.Add({.op = Op::kParameter,
                          .attributes = {.dtype = node.info.dtype, .shape = node.info.shape},
                          .origin = node.origin}));
  }

  // Returns the axes that turn a value into the transpose that is stored in its place.
  std::vector<int64_t> StoredAxesOf(NodeId id) const {
    const NodeId stored = graph_[id].transposed.value();
    return stored > id ? graph_[stored].node->attributes.axes
                       : Inverse(graph_[id].node->attributes.axes);
  }

  ArgumentSource SourceOf(NodeId id) {
    if (!graph_[id].is_derived) return {ArgumentSource::Kind::kStored, copies_[id]};
    std::vector<NodeId>& results = model_.setup.module.main.results;
    if (!setup_results_[id]) {
      setup_results_[id] = results.size();
      results.push_back(copies_[id]);
    }
    return {ArgumentSource::Kind::kDerived, *setup_results_[id]};
  }

  WeightGraph graph_;
  std::vector<Source> sources_;  // In the order of LiftedModel::functions.
  std::vector<NodeId> copies_;   // Each value's id in the function that computes it.
  std::vector<std::optional<size_t>> setup_results_;
  LiftedModel model_;
};

}  // namespace

size_t LiftedModule::InputCount() const {
  return std::ranges::count(arguments, ArgumentSource::Kind::kInput, &ArgumentSource::kind);
}

LiftedModel LiftWeights(const Function& main) { return Lifter().Run(main); }

}  // namespace granary
