#include "compiler/graph/optimize.h"

#include <memory>
#include <utility>

#include "compiler/graph/flatten_rows.h"
#include "compiler/graph/fold_batch_norm.h"
#include "compiler/graph/fold_constants.h"
#include "compiler/graph/merge_common_subexpressions.h"
#include "compiler/graph/recognize_attention.h"
#include "compiler/graph/recognize_gelu.h"
#include "compiler/graph/recognize_layer_norm.h"
#include "compiler/graph/simplify_views.h"
#include "compiler/graph/sink_transposes.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

Function OptimizeBodies(Function function) {
  for (Node& node : function.nodes) {
    for (auto& body : node.bodies) body = std::make_shared<const Function>(Optimize(*body));
  }
  return function;
}

}  // namespace

Function Optimize(Function function, const PassObserver& observe) {
  const auto run = [&](std::string_view name, auto pass) {
    function = pass(std::move(function));
    if (observe) observe(name, function);
  };

  // From here on, the order of the nodes follows from the structure.
  run("canonical order", InCanonicalOrder);
  run("optimize bodies", OptimizeBodies);
  run("simplify views", SimplifyViews);
  run("fold constants", FoldConstants);
  run("merge common subexpressions", MergeCommonSubexpressions);

  run("recognize layer norm", RecognizeLayerNorm);
  run("recognize gelu", RecognizeGelu);
  run("recognize attention", RecognizeAttention);

  run("sink transposes", SinkTransposes);
  run("reshape unit transposes", ReshapeUnitTransposes);
  run("flatten rows", FlattenRows);
  run("fold batch norm", FoldBatchNorm);

  // Each user of a value got its own views of it.
  run("merge common subexpressions", MergeCommonSubexpressions);
  return function;
}

}  // namespace granary
