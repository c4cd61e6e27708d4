#include "compiler/passes/optimize.h"

#include <functional>
#include <memory>
#include <utility>

#include "compiler/passes/flatten_rows.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/merge_common_subexpressions.h"
#include "compiler/passes/recognize_attention.h"
#include "compiler/passes/recognize_gelu.h"
#include "compiler/passes/recognize_norms.h"
#include "compiler/passes/roundings.h"
#include "compiler/passes/simplify_views.h"
#include "compiler/passes/sink_transposes.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

Function OptimizeBodies(Function function, const Target& target) {
  for (Node& node : function.nodes) {
    for (auto& body : node.bodies) body = std::make_shared<const Function>(Optimize(*body, target));
  }
  return function;
}

}  // namespace

Function Optimize(Function function, const Target& target, const PassObserver& observe) {
  const auto run = [&](std::string_view name, auto pass) {
    function = pass(std::move(function));
    if (observe) observe(name, function);
  };

  // From here on, the order of the nodes follows from the structure.
  run("canonical order", InCanonicalOrder);
  run("optimize bodies", std::bind_back(OptimizeBodies, target));
  if (!target.IsGpu()) run("skip roundings", SkipRoundings);
  run("simplify views", SimplifyViews);
  run("fold constants", FoldConstants);
  run("merge common subexpressions", MergeCommonSubexpressions);

  run("recognize norms", RecognizeNorms);
  run("recognize gelu", RecognizeGelu);
  run("recognize attention", RecognizeAttention);
  if (target.IsGpu()) run("keep roundings", KeepRoundings);

  run("sink transposes", SinkTransposes);
  run("reshape unit transposes", ReshapeUnitTransposes);
  run("flatten rows", FlattenRows);

  // Each user of a value got its own views of it.
  run("merge common subexpressions", MergeCommonSubexpressions);
  return function;
}

}  // namespace granary
