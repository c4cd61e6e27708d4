// What the passes of the pipeline hand to each other, with its printer and its verifier.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/partition/split_regions.h"
#include "compiler/plan/plan_model.h"
#include "compiler/weights/lift_weights.h"
#include "ir/graph/graph.h"
#include "support/error.h"

namespace granary {

// A graph pass rewrites one function. It must keep the function's signature, and every if and loop
// in it with their bodies as they are.
using GraphPass = Function (*)(Function function);

// A model's graph, held so that a pass can rewrite the bodies of its ifs and loops in place. A Node
// shares its bodies as constants, so otherwise every pass would have to copy them.
class NestedGraph {
 public:
  explicit NestedGraph(Function main);
  NestedGraph(NestedGraph&&) = default;
  NestedGraph& operator=(NestedGraph&&) = default;

  // Runs `pass` on the main function and on every body, at any depth.
  void Apply(const std::function<Function(Function)>& pass);

  // A copy of this function shares its bodies, so a later Apply would change those too.
  const Function& main() const { return main_; }
  Function TakeMain() && { return std::move(main_); }

 private:
  void AdoptBodies(Function& function);

  Function main_;
  std::vector<std::shared_ptr<Function>> bodies_;  // The ones that the nodes point to.
};

struct PipelineState {
  // The IR takes these three forms in turn.
  std::variant<NestedGraph, LiftedModel, PlannedModel> ir;
  // For people to read. The pass split-regions fills it in, and no later pass reads it.
  std::vector<RegionSummary> regions;
  AlgorithmChoices algorithms;  // The last pass moves them into the plan.
};

// Prints a graph or a plan in its own text form. A lifted model is printed as a series of graph
// functions, each under a comment that says when it runs and where its arguments come from.
std::string Print(const PipelineState& state);

// Checks the IR with its own verifier, and then that its parts fit together: that each argument of
// a lifted function exists and has the right type, that each body has its lifted function, and that
// each call in a plan suits its kernel. It takes about as long as a pass, so only tests call it.
Status Verify(const PipelineState& state);

// Counts the nodes of a function and of all the bodies in it.
size_t CountNodes(const Function& function);
// Counts the nodes of every function in the IR, or the steps if it is a plan.
size_t CountNodes(const PipelineState& state);

}  // namespace granary
