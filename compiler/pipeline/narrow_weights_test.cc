// Tests that narrow weights stay narrow through the whole pipeline, and that their values reach no
// kernel.

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "compiler/pipeline/pipeline.h"
#include "compiler/weights/write_weights.h"
#include "ir/graph/extents.h"
#include "support/file.h"
#include "support/testing.h"
#include "tests/support/narrow_graph.h"
#include "tests/support/pass_testing.h"

namespace granary {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

PlannedModel Planned(const Function& function, std::string_view target = "x86-64-v3",
                     Precision precision = Precision::kF32) {
  const std::vector<std::string> names(function.results.size(), "y");
  return std::get<PlannedModel>(
      Ok(RunPipeline(function, {Ok(TargetNamed(target)), names, {precision}})).ir);
}

int64_t WeightBytes(const Function& function) {
  int64_t bytes = 0;
  for (const Node& node : function.nodes) bytes += node.op == Op::kWeight ? ByteSize(node.info) : 0;
  return bytes;
}

std::string KernelsOf(const PlannedModel& model) {
  return Join(model.kernels, "",
              [](const PlannedKernel& kernel) { return kernel.encoding + Print(kernel.variant); });
}

// Each defines %table [384, 256], which is both an embedding and, transposed, the last layer.
constexpr auto kTiedTables = std::to_array<std::string_view>({
    "%w = weight f16[384, 256]  %table = cast %w {dtype=f32}",
    "%w = weight bf16[384, 256]  %table = cast %w {dtype=f32}",
    R"(%w = weight i8[384, 256]  %s = weight f32[384, 1]  %z = weight i8[384, 1]
       %table = dequantize %w, %s, %z {shape=[384, 256], block=1})",
    R"(%w = weight u8[384, 128]  %h = weight f16[384, 8]  %s = cast %h {dtype=f32}  %z = weight u8[384, 4]
       %table = dequantize %w, %s, %z {shape=[384, 256], axis=1, block=32, bits=4})",
    R"(%w = weight u8[384, 128]  %s = weight f32[384, 8]  %z = constant f32[] [8]
       %table = dequantize %w, %s, %z {shape=[384, 256], axis=1, block=32, bits=4, admits_int8=true})",
});

Function Tied(std::string_view table) {
  return Parse(Format(R"(%ids = parameter {{dtype=i64, shape=[n]}}  {}
      %x = gather %table, %ids
      %t = transpose %table {{axes=[1, 0]}}
      %y = matmul %x, %t
      return %y)",
                      table));
}

TEST(NarrowWeights, AreStoredOnceAndNeverWidened) {
  for (const std::string_view table : kTiedTables) {
    for (const Target& target : CpuTargets()) {
      SCOPED_TRACE(Format("{} on {}", table, target.name));
      const Function function = Tied(table);
      const PlannedModel model = Planned(function, target.name);
      EXPECT_LE(model.plan.weights_bytes, WeightBytes(function) * 115 / 100);
      EXPECT_THAT(model.plan.setup_steps, IsEmpty());
    }
  }
}

TEST(NarrowWeights, ThatNoProductReadsAreWidenedAtLoad) {
  const Function function = Parse(R"(%x = parameter {dtype=f32, shape=[n, 65536]}
      %w = weight f16[65536]  %wide = cast %w {dtype=f32}  %y = add %x, %wide  return %y)");
  EXPECT_EQ(Planned(function).plan.weights_bytes, WeightBytes(function));
}

TEST(NarrowWeights, WithOtherValuesGiveTheSameKernels) {
  for (uint32_t seed = 0; seed < 96; ++seed) {
    const Function function = MakeNarrowGraph(seed, /*has_views=*/true).function;
    Function retrained = function;
    for (Node& node : retrained.nodes) {
      if (node.op == Op::kWeight)
        node.data.bytes = SharedBytes::Own(std::string(node.data.bytes.view.size(), 0));
    }
    const std::string_view target = CpuTargets()[seed / 8 % CpuTargets().size()].name;
    EXPECT_EQ(KernelsOf(Planned(function, target)), KernelsOf(Planned(retrained, target))) << seed;
  }
}

TEST(Precision, HalvesTheWeightsOfProductsAndTablesOnlyWhenAsked) {
  const Function function = Tied("%table = weight f32[384, 256]");
  EXPECT_EQ(Planned(function).plan.weights_bytes, WeightBytes(function));
  for (const Precision precision : {Precision::kF16Weights, Precision::kBf16Weights})
    EXPECT_EQ(Planned(function, "x86-64-v3", precision).plan.weights_bytes,
              WeightBytes(function) / 2);
}

TEST(Precision, LeavesAWeightThatIsAlsoNeededInF32) {
  const Function function = Parse(R"(%x = parameter {dtype=f32, shape=[96, 96]}
      %w = weight f32[96, 96]  %p = matmul %x, %w  %y = add %p, %w  return %y)");
  EXPECT_EQ(KernelsOf(Planned(function, "x86-64-v3", Precision::kF16Weights)),
            KernelsOf(Planned(function)));
}

TEST(NarrowWeights, WithAPaddedDepthAreHeldOnce) {
  const PlannedModel model = Planned(Parse(R"(%x = parameter {dtype=u8, shape=[n, 1001]}
      %p = weight u8[]  %w = weight i8[1001, 64]  %q = weight i8[]
      %a = center %x, %p  %b = center %w, %q  %y = matmul %a, %b  return %y)"));
  EXPECT_LT(model.plan.weights_bytes + model.plan.derived_bytes, 1001 * 64 * 11 / 10);
}

TEST(Qdq, LeavesAttentionWhole) {
  const PlannedModel model = Planned(Parse(R"(%s = weight f32[]  %p = weight u8[]
      %a = parameter {dtype=u8, shape=[1024, 16]}  %b = parameter {dtype=u8, shape=[16, 1024]}
      %v = parameter {dtype=f32, shape=[1024, 16]}
      %q = dequantize %a, %s, %p {shape=[1024, 16], block=1}
      %k = dequantize %b, %s, %p {shape=[16, 1024], block=1}
      %scores = matmul %q, %k  %w = softmax %scores {axis=1}  %y = matmul %w, %v  return %y)"));
  EXPECT_THAT(KernelsOf(model), HasSubstr("attention"));
}

TEST(Precision, RefusesAWeightThatWouldOverflow) {
  Function function = Tied(R"(%table = weight f32[384, 256] "embedding")");
  std::vector<float> elements(size_t{384} * 256, 1);
  elements[1000] = 1e5;
  for (Node& node : function.nodes) {
    if (node.op == Op::kWeight) node.data = TensorData::Of(DType::kF32, node.data.shape, elements);
  }
  const auto message_at = [&](Precision precision) {
    const PlannedModel model = Planned(function, "x86-64-v3", precision);
    PendingFile file = Ok(PendingFile::Create(NewTestFolder() / "weights"));
    return MessageOf(WriteWeights(model.weights, model.plan.weights_bytes, {}, {&file}));
  };
  EXPECT_THAT(message_at(Precision::kF16Weights),
              HasSubstr("the weight 'embedding' has a value too large for f16"));
  EXPECT_EQ(message_at(Precision::kBf16Weights), "(no error)");
}

constexpr std::string_view kQdq = R"(
    %x = parameter {dtype=u8, shape=[1, 8, 8, 16]}
    %s = weight f32[]  %p = weight u8[]
    %w = weight i8[3, 3, 16, 32]  %t = weight f32[32]  %q = weight i8[32]
    %a = dequantize %x, %s, %p {shape=[1, 8, 8, 16], block=1}
    %b = dequantize %w, %t, %q {shape=[3, 3, 16, 32], block=1}
    %y = conv %a, %b {steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1]}
    return %y)";

TEST(Qdq, BecomesAnIntegerProductOnEveryCpu) {
  for (const Target& target : CpuTargets()) {
    int products = 0;
    for (const PlannedKernel& kernel : Planned(Parse(std::string(kQdq)), target.name).kernels) {
      for (const Node& node : kernel.function.nodes) {
        if (node.op != Op::kConv) continue;
        ++products;
        EXPECT_EQ(node.info.dtype, DType::kI32) << target.name;
        EXPECT_EQ(IsByte(kernel.function[node.inputs[0]].info.dtype),
                  target.HasByteDot() || target.HasPairDot())
            << target.name;
      }
    }
    EXPECT_EQ(products, 1) << target.name;
  }
}

}  // namespace
}  // namespace granary
