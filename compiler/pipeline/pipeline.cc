#include "compiler/pipeline/pipeline.h"

#include <algorithm>
#include <span>
#include <utility>
#include <variant>

#include "compiler/fusion/fuse.h"
#include "compiler/partition/split_regions.h"
#include "compiler/passes/flatten_rows.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/integer_products.h"
#include "compiler/passes/merge_common_subexpressions.h"
#include "compiler/passes/merge_products.h"
#include "compiler/passes/narrow_contractions.h"
#include "compiler/passes/narrow_weights.h"
#include "compiler/passes/recognize_attention.h"
#include "compiler/passes/recognize_gelu.h"
#include "compiler/passes/recognize_norms.h"
#include "compiler/passes/roundings.h"
#include "compiler/passes/simplify_views.h"
#include "compiler/passes/sink_transposes.h"
#include "compiler/passes/tabulate_bytes.h"
#include "compiler/passes/use_winograd.h"
#include "compiler/pipeline/choose_algorithms.h"
#include "compiler/weights/lift_weights.h"
#include "ir/graph/canonical.h"
#include "support/timeline.h"

namespace granary {
namespace {

// A model pass takes the whole state, and may change it from one form of IR to the next.
using ModelPass = Status (*)(PipelineState& state, const PipelineOptions& options);

bool Always(const PipelineOptions& /*options*/) { return true; }
bool OnCpu(const PipelineOptions& options) { return !options.target.IsGpu(); }
bool OnGpu(const PipelineOptions& options) { return options.target.IsGpu(); }

// x86 multiplies u8 by i8, and so do a GPU's tensor cores.
bool WithMixedByteDots(const PipelineOptions& options) {
  return options.target.IsGpu() || options.target.architecture == Architecture::kX86;
}

bool WithLikeByteDots(const PipelineOptions& options) {
  return options.target.HasByteDot() && !WithMixedByteDots(options);
}

template <Precision kPrecision>
bool OnCpuAt(const PipelineOptions& options) {
  return OnCpu(options) && options.variants.precision == kPrecision;
}

struct Pass {
  std::string_view name;  // In kebab-case.
  std::variant<GraphPass, ModelPass> run;
  bool (*applies)(const PipelineOptions&) = Always;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): a GraphPass takes its function by value.
Function OrderCanonically(Function function) { return InCanonicalOrder(function); }

Status RunUseWinograd(PipelineState& state, const PipelineOptions& options) {
  const auto choose = [&](const WinogradSteps& steps) {
    return ChooseWinogradStep(steps, options.target, options.variants, state.algorithms);
  };
  std::get<NestedGraph>(state.ir).Apply(
      [&](Function function) { return UseWinograd(std::move(function), choose); });
  return {};
}

Status RunLiftWeights(PipelineState& state, const PipelineOptions& /*options*/) {
  state.ir = LiftWeights(std::get<NestedGraph>(state.ir).main());
  return {};
}

Status RunSplitRegions(PipelineState& state, const PipelineOptions& options) {
  state.regions = SplitRegions(std::get<LiftedModel>(state.ir), options.target);
  return {};
}

Status RunFuseKernels(PipelineState& state, const PipelineOptions& /*options*/) {
  FuseKernels(std::get<LiftedModel>(state.ir));
  return {};
}

Status RunPlanModel(PipelineState& state, const PipelineOptions& options) {
  PlannedModel model =
      GRANARY_TRY(PlanModel(std::get<LiftedModel>(std::move(state.ir)), options.output_names,
                            options.state, options.target, options.variants));
  model.algorithms = std::move(state.algorithms);
  state.ir = std::move(model);
  return {};
}

// The pipeline. To add a graph pass, write its function in compiler/passes and give it a row above
// lift-weights. It then runs on the model's graph and on the body of each if and loop. A pass that
// suits every target goes before kLastOptimization, where the tests also compare graphs' values.
constexpr Pass kPasses[] = {
    // Canonicalise. From here on, the order of the nodes follows from the graph's structure.
    {"canonical-order", OrderCanonically},
    {"skip-roundings", SkipRoundings, OnCpu},
    {"simplify-views", SimplifyViews},
    {"fold-constants", FoldConstants},
    {"merge-common-subexpressions", MergeCommonSubexpressions},

    // Recognise the operators that exporters decompose. The patterns look through implicit
    // roundings, so a GPU's become explicit only afterwards.
    {"recognize-norms", RecognizeNorms},
    {"recognize-gelu", RecognizeGelu},
    {"recognize-attention", RecognizeAttention},
    {"keep-roundings", KeepRoundings, OnGpu},

    // Multiply quantised tensors as integers. Attention has claimed its products by now.
    {"recognize-integer-products", RecognizeIntegerProducts},
    {"expand-dequantize", ExpandDequantize},
    {"multiply-mixed-bytes", MultiplyMixedBytes, WithMixedByteDots},
    {"multiply-like-bytes", MultiplyLikeBytes, WithLikeByteDots},

    // Choose layouts. These passes give each user of a value its own views, which are then merged.
    {"sink-transposes", SinkTransposes},
    {"reshape-unit-transposes", ReshapeUnitTransposes},
    {"flatten-rows", FlattenRows},
    {"merge-common-subexpressions-again", MergeCommonSubexpressions},

    // Choose algorithms for the target.
    {"tabulate-bytes", TabulateBytes, OnCpu},
    {"round-weights-to-f16", RoundWeightsToF16, OnCpuAt<Precision::kF16Weights>},
    {"round-weights-to-bf16", RoundWeightsToBf16, OnCpuAt<Precision::kBf16Weights>},
    {"keep-weights-narrow", KeepWeightsNarrow, OnCpu},
    {"decode-weights-in-kernels", DecodeWeightsInKernels, OnGpu},
    {"merge-products", MergeProducts, OnCpu},
    {"use-winograd", RunUseWinograd, OnCpu},
    {"narrow-contractions", NarrowContractions, OnGpu},

    // Decide when each node runs, on which back end, and in which kernel. The IR is a LiftedModel.
    {"lift-weights", RunLiftWeights},
    {"split-regions", RunSplitRegions},
    {"fuse-kernels", RunFuseKernels},

    // Assign buffers, choose each kernel's variant, and list the steps. The IR is a PlannedModel.
    {"plan-model", RunPlanModel},
};

// Returns the position of the row after the pass called `name`.
size_t RowAfter(std::string_view name) {
  const Pass* pass = std::ranges::find(kPasses, name, &Pass::name);
  GRANARY_CHECK(pass != std::end(kPasses));
  return pass - kPasses + 1;
}

std::span<const Pass> SelectPasses(const PassControls& controls) {
  const size_t begin = controls.start_after.empty() ? 0 : RowAfter(controls.start_after);
  const size_t end =
      controls.stop_after.empty() ? std::size(kPasses) : RowAfter(controls.stop_after);
  GRANARY_CHECK(begin <= end);
  return {kPasses + begin, kPasses + end};
}

Status RunPass(const Pass& pass, PipelineState& state, const PipelineOptions& options) {
  if (const auto* run = std::get_if<ModelPass>(&pass.run)) return (*run)(state, options);
  std::get<NestedGraph>(state.ir).Apply(std::get<GraphPass>(pass.run));
  return {};
}

}  // namespace

std::vector<std::string_view> PassNames() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPasses) names.push_back(pass.name);
  return names;
}

Result<PipelineState> RunPipeline(Function graph, const PipelineOptions& options,
                                  const PassControls& controls) {
  PipelineState state{NestedGraph(std::move(graph))};
  for (const Pass& pass : SelectPasses(controls)) {
    PassRun run{pass.name};
    if (pass.applies(options)) {
      const Timeline::Clock::time_point start = Timeline::Clock::now();
      GRANARY_TRY(RunPass(pass, state, options));
      run.time = Timeline::Clock::now() - start;
      if (controls.timeline != nullptr) controls.timeline->Add("passes", pass.name, *run.time);
    }
    if (controls.observe) controls.observe(run, state);
  }
  return state;
}

Function Optimize(Function graph, const Target& target) {
  PipelineState state =
      Must(RunPipeline(std::move(graph), {target}, {.stop_after = kLastOptimization}));
  return std::get<NestedGraph>(std::move(state.ir)).TakeMain();
}

Result<PlannedModel> PlanGraph(Function graph, std::vector<std::string> output_names,
                               const Target& target) {
  PipelineState state = GRANARY_TRY(RunPipeline(std::move(graph), {target, std::move(output_names)},
                                                {.start_after = kLastOptimization}));
  return std::get<PlannedModel>(std::move(state.ir));
}

}  // namespace granary
