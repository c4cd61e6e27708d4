#include "tests/support/random_kernel.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "compiler/lower/evaluate.h"
#include "compiler/lower/lower.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/stages.h"
#include "compiler/weights/tensor_layout.h"
#include "ir/graph/text.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

// Each follows the parameters %x [n, m], %y [m, k], %z [k, m] and %w [n, 3].
constexpr auto kSymbolicBodies = std::to_array<std::string_view>({
    "%r = matmul %x, %y",
    "%p = matmul %x, %y  %r = softmax %p {axis=1}",
    "%r = attention %x, %y, %z",
    "%t = transpose %z {axes=[1, 0]}  %r = add %t, %y",
    "%p = mul %x, %x  %r = reduce_sum %p {axes=[0, 1]}",
    "%r = reduce_max %x {axes=[0]}",
    "%e = exp %x  %r = concat %e, %z, %x",
    "%p = matmul %x, %y  %r = concat %x, %w, %p {axis=1}",
    "%fill = constant f32[] [2]  %r = pad %x, %fill {before=[1, k], after=[0, 2]}",
    "%t = transpose %w {axes=[1, 0]}  %r = reshape %t {shape=[n, 1, 3]}",
    "%c = concat %x, %z  %r = slice %c {starts=[n + k - 1, 0], steps=[-1, 1], shape=[n, m]}",
    "%b = broadcast %w {shape=[k, n, 3]}  %r = reshape %b {shape=[n * k, 3]}",
    "%s = slice %x {starts=[0, 0], steps=[1, 1], shape=[n, min(m, 1)]}  %r = broadcast %s "
    "{shape=[n, m]}",
    "%i = reshape %x {shape=[1, n, m]}  %r = sum_pool %i {window=[3], steps=[2], dilations=[1], "
    "before=[1], after=[2]}",
    "%i = integers {values=[n, m * k, 7]}  %f = cast %i {dtype=f32}  %r = mul %w, %f",
});

int64_t Between(int64_t least, int64_t most, std::mt19937& random) {
  return least + static_cast<int64_t>(random() % (most - least + 1));
}

bool OneIn(int64_t count, std::mt19937& random) { return Between(1, count, random) == 1; }

Tiling RandomTiling(std::vector<size_t> axes, std::mt19937& random) {
  Tiling tiling{.rows = Between(1, 3, random),
                .columns = Between(1, 20, random),
                .row_block = Between(1, 4, random),
                .column_block = Between(1, 4, random),
                .unrolled_reduction_axes = static_cast<size_t>(Between(0, 1, random)),
                .loops_epilogue = OneIn(2, random),
                .prefetches_panels = OneIn(2, random),
                .prefetches_terms = OneIn(2, random),
                .prefetches_epilogue = OneIn(2, random),
                .splits_interior = OneIn(2, random),
                .few_rows_widening = Between(0, 2, random),
                .is_parallel = OneIn(2, random)};
  if (OneIn(3, random)) tiling.reduction_lanes = std::exchange(tiling.columns, 1);
  if (OneIn(3, random)) std::ranges::shuffle(axes, random);
  for (const size_t axis : axes) {
    if (!OneIn(4, random))
      (OneIn(2, random) ? tiling.row_axes : tiling.column_axes).push_back(axis);
  }
  return tiling;
}

// Starts with every stage at the root, which is always valid, and keeps each random move that
// BuildLoops accepts.
Schedule RandomPlacement(const TensorProgram& program, std::mt19937& random) {
  Schedule schedule{.stages =
                        std::vector(program.operations.size(), StageSchedule{Placement::kRoot})};
  const Tensor result = program.results.front();
  for (size_t axis = 0; axis < program[result].axes.size(); ++axis) {
    if (OneIn(3, random)) schedule.outer_axes.push_back(axis);
  }
  for (size_t stage = result.operation; stage-- > 0;) {
    if (program.operations[stage].IsPlaceholder() || OneIn(6, random)) continue;
    const Placement near =
        program.operations[stage].reduction ? Placement::kRegisters : Placement::kInline;
    schedule.stages[stage].placement = OneIn(4, random) ? Placement::kThread : near;
    if (!BuildLoops(program, schedule)) schedule.stages[stage].placement = Placement::kRoot;
  }
  return schedule;
}

}  // namespace

TestKernel MakeTestKernel(Function function, std::vector<TensorData> arguments) {
  function.results.resize(1);
  TestKernel kernel{.expected = Must(Evaluate(function, arguments)).front()};
  auto argument = arguments.begin();
  for (Node& node : function.nodes) {
    if (node.op == Op::kParameter) {
      kernel.arguments.push_back(std::move(*argument++));
    } else if (node.op == Op::kWeight ||
               (node.op == Op::kConstant && node.data.ElementCount() != 1)) {
      kernel.arguments.push_back(node.data);
      node.op = Op::kParameter;
    }
  }
  kernel.program = Must(Lower(function));

  std::map<Expr, int64_t> extents;
  argument = kernel.arguments.begin();
  for (const NodeId id : function.Parameters()) {
    auto extent = argument++->shape.begin();
    for (const Expr& symbolic : function[id].info.shape) extents[symbolic] = *extent++;
  }
  for (const std::string& name : kernel.program.variables)
    kernel.variables.push_back(extents.at(Expr::Variable(name)));
  return kernel;
}

TestKernel RandomKernel(uint32_t seed) {
  auto [function, arguments] = MakeRandomGraph(seed);
  function.results = {std::ranges::max(function.results)};
  return MakeTestKernel(Optimize(std::move(function), CpuTargets().front()), std::move(arguments));
}

TestKernel SymbolicKernel(uint32_t seed) {
  std::mt19937 random(seed);
  const auto extent = [&] { return Between(0, OneIn(2, random) ? 5 : 40, random); };
  const int64_t n = extent();
  const int64_t m = extent();
  const int64_t k = extent();
  const std::string text = Format(R"(func {{
    %x = parameter {{dtype=f32, shape=[n, m]}}
    %y = parameter {{dtype=f32, shape=[m, k]}}
    %z = parameter {{dtype=f32, shape=[k, m]}}
    %w = parameter {{dtype=f32, shape=[n, 3]}}
    {}
    return %r
  }})",
                                  kSymbolicBodies[seed % kSymbolicBodies.size()]);
  return MakeTestKernel(Must(ParseFunction(text)),
                        {RandomFloats({n, m}, random), RandomFloats({m, k}, random),
                         RandomFloats({k, m}, random), RandomFloats({n, 3}, random)});
}

Schedule RandomSchedule(const TensorProgram& program, std::mt19937& random) {
  Schedule schedule = RandomPlacement(program, random);
  const Stages stages(program, schedule);
  for (size_t stage = 0; stage < program.operations.size(); ++stage) {
    if (stages[stage].IsPlaceholder()) {
      const bool packs = !stages[stage].axes.empty() && OneIn(3, random);
      schedule.variant.panel_widths.push_back(packs ? Between(1, 9, random) : 0);
    } else {
      schedule.stages[stage].tiling = RandomTiling(stages.FreeAxes(stage), random);
    }
  }
  for (auto& [placement, tiling] : schedule.stages) {
    if (!HasNest(placement) || !OneIn(2, random)) continue;
    tiling.k_blocks = Between(2, 4, random);
    if (!BuildLoops(program, schedule)) tiling.k_blocks = 1;
  }
  return schedule;
}

std::vector<TensorData> Packed(const std::vector<TensorData>& arguments, const Variant& variant) {
  std::vector<TensorData> packed;
  for (const TensorData& argument : arguments)
    packed.push_back(PackTensor(argument, variant.panel_widths[packed.size()]));
  return packed;
}

}  // namespace granary
