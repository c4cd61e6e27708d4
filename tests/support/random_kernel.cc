#include "tests/support/random_kernel.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include "compiler/lower/evaluate.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/softmax_sum.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/stages.h"
#include "compiler/weights/tensor_layout.h"
#include "ir/graph/text.h"
#include "tests/support/narrow_graph.h"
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
                .prefetches_streams = OneIn(2, random),
                .prefetches_epilogue = OneIn(2, random),
                .splits_interior = OneIn(2, random),
                .few_rows_widening = Between(0, 2, random),
                .dot_length = Between(1, 4, random),
                .decoding = {Between(1, 4, random), int64_t{1} << Between(0, 5, random)},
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

// Attention has only one placement, but any tiling.
Schedule RandomAttention(const TensorProgram& program, std::mt19937& random) {
  Schedule schedule = PlaceAttention(program);
  schedule.attention = {.lanes = int64_t{1} << Between(0, 4, random),
                        .vectors = Between(1, 3, random),
                        .rows = Between(1, 5, random),
                        .row_block = Between(1, 4, random),
                        .block_keys = Between(1, 40, random),
                        .few_rows = Between(0, 10, random),
                        .streamed_keys = Between(1, 20, random),
                        .part_keys = Between(0, 12, random)};
  return schedule;
}

// Writes the text of an attention kernel, and makes its arguments.
class AttentionMaker {
 public:
  explicit AttentionMaker(uint32_t seed) : random_(seed) {}

  TestKernel Run() && {
    const Extent batch = AnyExtent("b", 1, 2, 2);
    const int64_t groups = OneIn(2, random_) ? 1 : Between(2, 5, random_);
    const Extent key_heads = AnyExtent("", 1, OneIn(8, random_) ? 9 : 2, 0);
    const Extent heads{key_heads.value * groups, std::to_string(key_heads.value * groups)};
    const Extent m = AnyExtent("m", 1, OneIn(2, random_) ? 2 : 14, 2);
    const Extent n = AnyExtent("n", OneIn(20, random_) ? 0 : 1, OneIn(4, random_) ? 3 : 70, 2);
    const Extent d = AnyExtent("d", 1, 18, 8);
    const Extent e = AnyExtent("e", 1, 18, 8);

    std::string inputs = Floats({batch, heads, m, d}) + ", %k, ";
    if (OneIn(3, random_)) {  // The heads lie side by side, as in a cache that is state.
      text_ +=
          Format("%k = transpose {} {{axes=[1, 2, 3, 0]}}\n", Floats({n, batch, key_heads, d}));
      text_ +=
          Format("%v = transpose {} {{axes=[1, 2, 0, 3]}}\n", Floats({n, batch, key_heads, e}));
      inputs += "%v";
    } else {
      text_ += OneIn(3, random_) ? Format("%k = neg {}\n", Floats({batch, key_heads, d, n}))
                                 : Format("%k = transpose {} {{axes=[0, 1, 3, 2]}}\n",
                                          Floats({batch, key_heads, n, d}));
      inputs += Floats({batch, key_heads, n, e});
    }
    std::string attributes = Format("groups={}", groups);
    const auto add = [&](const std::string& input, const std::string& attribute) {
      if (!input.empty()) inputs += ", " + input;
      if (!attribute.empty()) attributes += ", " + attribute;
    };
    if (OneIn(2, random_)) {
      const std::string band = Band(m, n);
      text_ += Format("%hidden = constant f32[] [-inf]  %bias = select {}, {}, %hidden\n", band,
                      Floats({heads, kOne, n}));
      add("%bias", "");
    }
    if (OneIn(2, random_)) add(Floats({}), "is_scaled=true");
    if (OneIn(2, random_)) {
      const int64_t left = OneIn(2, random_) ? -1 : Between(0, 20, random_);
      add(Positions(batch, -3, n.value), Format("window=[{}, {}]", left, Between(-1, 1, random_)));
    }
    if (OneIn(3, random_)) add(Positions(batch, -1, n.value + 2), "is_padded=true");
    if (OneIn(4, random_)) add(Floats({heads, kOne, kOne}), "has_sink=true");
    if (OneIn(4, random_)) {
      add(Band(m, n), "has_mask=true");
      text_ += Format("%fill = constant f32[] [{}]\n", OneIn(3, random_) ? "-2" : "-inf");
      add("%fill", "");
    }
    for (const char* option : {"softcap=2", "zeroes_masked=true", "zeroes_nan=true"}) {
      if (OneIn(3, random_)) add("", option);
    }
    // The last of these epilogues does not keep the columns.
    constexpr std::array kAxes{"0, 1, 2, 3", "0, 2, 1, 3", "0, 2, 1, 3", "0, 1, 3, 2"};
    const std::string text = Format(
        "func {{ {} %heads = attention {} {{{}}}  %y = transpose %heads {{axes=[{}]}}  return %y "
        "}}",
        text_, inputs, attributes, kAxes[Between(0, 3, random_)]);
    return MakeTestKernel(Must(ParseFunction(text)), std::move(arguments_));
  }

 private:
  struct Extent {
    int64_t value;
    std::string text;
  };
  static inline const Extent kOne{1, "1"};

  // It is symbolic one time in `odds`, or never if that is 0.
  Extent AnyExtent(const char* name, int64_t least, int64_t most, int64_t odds) {
    const int64_t value = Between(least, most, random_);
    return {value, odds > 0 && OneIn(odds, random_) ? name : std::to_string(value)};
  }

  template <typename T>
  std::string Parameter(DType dtype, const std::vector<Extent>& extents, const auto& element) {
    std::vector<int64_t> shape;
    for (const Extent& extent : extents) shape.push_back(extent.value);
    std::vector<T> elements(*ElementCount(ToShape(shape)).AsInteger());
    for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = element(i);
    std::string name = Format("%p{}", arguments_.size());
    arguments_.push_back(TensorData::Of(dtype, shape, elements));
    text_ += Format("{} = parameter {{dtype={}, shape=[{}]}}\n", name, Name(dtype),
                    Join(extents, ", ", [](const Extent& extent) { return extent.text; }));
    return name;
  }

  std::string Floats(const std::vector<Extent>& extents) {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kSpecial{Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()};
    const bool has_special = OneIn(5, random_);
    return Parameter<float>(DType::kF32, extents, [&](int64_t) {
      if (has_special && OneIn(extents.size() < 4 ? 8 : 200, random_))
        return kSpecial[Between(0, 2, random_)];
      return static_cast<float>(Between(-16, 16, random_)) / 16;
    });
  }

  std::string Positions(const Extent& batch, int64_t least, int64_t most) {
    return Parameter<int64_t>(DType::kI64, {batch, kOne, kOne, kOne},
                              [&](int64_t) { return Between(least, most, random_); });
  }

  // Returns a mask that keeps a diagonal band, with a few holes.
  std::string Band(const Extent& m, const Extent& n) {
    const int64_t first = Between(-10, n.value / 2, random_);
    const int64_t width = Between(5, 50, random_);
    return Parameter<uint8_t>(DType::kBool, {m, n}, [&](int64_t i) {
      const int64_t along = (i % n.value) - (i / n.value) - first;
      return along >= 0 && along < width && !OneIn(10, random_);
    });
  }

  std::mt19937 random_;
  std::string text_;
  std::vector<TensorData> arguments_;
};

}  // namespace

TestKernel AttentionKernel(uint32_t seed) { return AttentionMaker(seed).Run(); }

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

TestKernel NarrowKernel(uint32_t seed, const Target& target) {
  const auto [function, arguments] = MakeNarrowGraph(seed, /*has_views=*/false);
  PipelineState state =
      Must(RunPipeline(function, {target}, {.stop_after = "keep-weights-narrow"}));
  TestKernel kernel =
      MakeTestKernel(std::get<NestedGraph>(std::move(state.ir)).TakeMain(), arguments);
  kernel.expected = Must(Evaluate(function, arguments)).front();
  return kernel;
}

Schedule RandomSchedule(const TensorProgram& program, std::mt19937& random) {
  Schedule schedule =
      HasSoftmaxSum(program) ? RandomAttention(program, random) : RandomPlacement(program, random);
  const Stages stages(program, schedule);
  for (size_t stage = 0; stage < program.operations.size(); ++stage) {
    if (stages[stage].IsPlaceholder()) {
      const bool packs = !stages[stage].axes.empty() && OneIn(3, random);
      Panels& panels = schedule.variant.panels.emplace_back(packs ? Between(1, 9, random) : 0);
      if (packs && stages[stage].axes.size() >= 2 && !IsFloat(stages[stage].dtype))
        panels.interleave = Between(1, 4, random);
    } else {
      schedule.stages[stage].tiling = RandomTiling(stages.FreeAxes(stage), random);
    }
  }
  for (auto& [placement, tiling] : schedule.stages) {
    if (!HasNest(placement) || !OneIn(2, random)) continue;
    tiling.k_blocks = Between(2, 4, random);
    if (!BuildLoops(program, schedule)) tiling.k_blocks = 1;
  }
  for (auto& [placement, tiling] : schedule.stages) {
    if (!HasNest(placement) || tiling.column_block > 1) continue;
    for (const Preparation each :
         {Preparation::kFindBounds, Preparation::kDecode, Preparation::kNone}) {
      tiling.preparation = each;
      if (BuildLoops(program, schedule)) break;
    }
  }
  return schedule;
}

std::vector<TensorData> Packed(const std::vector<TensorData>& arguments, const Variant& variant) {
  std::vector<TensorData> packed;
  for (const TensorData& argument : arguments)
    packed.push_back(PackTensor(argument, variant.panels[packed.size()]));
  return packed;
}

}  // namespace granary
