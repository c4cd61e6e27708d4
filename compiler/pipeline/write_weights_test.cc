#include "compiler/weights/write_weights.h"

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/plan/plan_model.h"
#include "compiler/weights/tensor_layout.h"
#include "ir/graph/extents.h"
#include "ir/graph/text.h"
#include "support/file.h"
#include "support/testing.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

PlannedModel PlanFor(const Function& function) {
  const std::vector<std::string> names(function.results.size(), "y");
  return Ok(PlanGraph(function, names, Ok(TargetNamed("x86-64-v2"))));
}

std::string WeightsOf(const PlannedModel& model) {
  const std::filesystem::path path = NewTestFolder() / "weights";
  PendingFile file = Ok(PendingFile::Create(path));
  const std::filesystem::path twin_path = path.parent_path() / "twin";
  PendingFile twin = Ok(PendingFile::Create(twin_path));
  Ok(WriteWeights(model.weights, model.plan.weights_bytes, {}, {&file, &twin}));
  Ok(file.Commit());
  Ok(twin.Commit());
  std::string bytes(Ok(MapFile(path)).view);
  EXPECT_TRUE(Ok(MapFile(twin_path)).view == bytes);
  EXPECT_EQ(std::ssize(bytes), runtime::WeightsFileBytes(model.plan.weights_bytes));
  EXPECT_TRUE(Ok(VerifyWeightsFile(path)));
  return bytes.substr(runtime::kWeightsHeaderBytes, model.plan.weights_bytes);
}

// Returns the tensor at the start of `memory` in row-major order, and checks that the last panel is
// padded with zeros. It does not use the layout's index map, so it would notice a change of format.
TensorData Unpack(std::string_view memory, const StructInfo& info, Panels panels) {
  const auto [width, together] = panels;
  const std::vector<int64_t> shape = StaticExtents(info.shape).value();
  const TensorLayout layout(info.dtype, info.shape, panels);
  EXPECT_GE(std::ssize(memory), layout.StoredBytes());
  std::string bytes(memory.substr(0, ByteSize(info)));
  if (width > 0) {
    const int64_t size = ByteSize(info.dtype);
    const int64_t columns = shape.back();
    const int64_t rows = ByteSize(info) / size / columns;
    const int64_t count = layout.StoredBytes() / size;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = ((i / together / width * together) + (i % together)) % rows;
      const int64_t column = (i / width / rows * width) + (i / together % width);
      const std::string_view element = memory.substr(i * size, size);
      if (column < columns) {
        bytes.replace(((row * columns) + column) * size, size, element);
      } else {
        EXPECT_EQ(element, std::string(size, 0));
      }
    }
  }
  return {info.dtype, shape, SharedBytes::Own(std::move(bytes))};
}

// Walks a plan as the runtime does, on real memory, but evaluates the kernels.
class PlanInterpreter {
 public:
  PlanInterpreter(const PlannedModel& model, const std::vector<TensorData>& inputs)
      : model_(model),
        weights_(WeightsOf(model)),
        arena_(model.plan.arena_bytes, '?'),
        derived_(model.plan.derived_bytes, '?'),
        blocks_(model.plan.block_count) {
    for (const TensorData& input : inputs) inputs_.emplace_back(input.bytes.view);
    for (const Plan::Port& port : model.plan.outputs) {
      outputs_.emplace_back(ByteSize(StructInfo::Tensor(port.dtype, port.shape)), '?');
    }
    for (const Plan::Step& call : model.plan.setup_steps) Call(call);
  }

  const std::vector<std::string>& Run() {
    for (const Plan::Step& call : model_.plan.steps) Call(call);
    return outputs_;
  }

 private:
  std::span<char> MemoryAt(const Plan::Location& location) {
    if (location.space == Plan::Space::kInput) return inputs_[location.position];
    if (location.space == Plan::Space::kOutput) return outputs_[location.position];
    if (location.space == Plan::Space::kBlock) return blocks_[location.position];
    EXPECT_EQ(location.position % Plan::kAlignment, 0);
    std::string& memory = location.space == Plan::Space::kArena     ? arena_
                          : location.space == Plan::Space::kWeights ? weights_
                                                                    : derived_;
    return std::span(memory).subspan(location.position);
  }

  void Call(const Plan::Step& call) {
    if (call.action == Plan::Action::kCopy) {
      std::ranges::copy(MemoryAt(call.arguments[0]).first(call.values[0].AsInteger().value()),
                        MemoryAt(call.arguments[1]).begin());
      return;
    }
    if (call.action == Plan::Action::kReserve) {
      blocks_[call.arguments[0].position].assign(call.values[0].AsInteger().value(), '?');
      return;
    }
    ASSERT_EQ(call.action, Plan::Action::kCall);
    const auto& [encoding, kernel, target, variant, is_stored, origin] =
        model_.kernels[call.kernel];
    EXPECT_LE(std::ranges::count_if(kernel.nodes,
                                    [](const Node& node) {
                                      return ClassOf(node.op) == OpClass::kReduction ||
                                             ClassOf(node.op) == OpClass::kContraction;
                                    }),
              1)
        << encoding;

    // Overwriting the result first shows whether it overlaps an argument.
    const std::span<char> result = MemoryAt(call.arguments.back());
    const int64_t result_bytes = ByteSize(kernel[kernel.results[0]].info);
    ASSERT_LE(result_bytes, std::ssize(result));
    std::ranges::fill(result.first(result_bytes), '?');
    std::vector<TensorData> arguments;
    for (const NodeId parameter : kernel.Parameters()) {
      const size_t i = arguments.size();
      arguments.push_back(Unpack(std::string_view(MemoryAt(call.arguments[i])),
                                 kernel[parameter].info, variant.panels[i]));
    }
    const std::vector<TensorData> values = Ok(Evaluate(Ok(ParseFunction(encoding)), arguments));
    std::ranges::copy(values[0].bytes.view, result.begin());
  }

  const PlannedModel& model_;
  std::string weights_;
  std::string arena_;
  std::string derived_;
  std::vector<std::string> blocks_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

// Lifting, fusion, packing and the arena together must not change one bit, in any run.
TEST(WriteWeights, PlansOfRandomGraphsGiveExactlyTheirValues) {
  for (uint32_t seed = 0; seed < 600; ++seed) {
    const RandomGraph graph = MakeRandomGraph(seed);
    const Function function =
        seed % 2 == 0 ? Optimize(graph.function, CpuTargets().front()) : graph.function;
    SCOPED_TRACE(Format("seed {}\n{}", seed, Print(function)));
    std::vector<std::string> expected;
    for (const TensorData& value : Ok(Evaluate(function, graph.arguments))) {
      expected.emplace_back(value.bytes.view);
    }
    const PlannedModel model = PlanFor(function);
    PlanInterpreter interpreter(model, graph.arguments);
    ASSERT_EQ(interpreter.Run(), expected);
    ASSERT_EQ(interpreter.Run(), expected);
  }
}

// Stores each result of a function of random weights once for each width.
void ExpectStoredExactly(const std::string& body, const std::vector<int64_t>& widths) {
  std::mt19937 random(1);
  PlannedModel model;
  Function& source = model.weights.source = Ok(ParseFunction("func {" + body + "\n}"));
  for (Node& node : source.nodes) {
    if (node.op == Op::kWeight) node.data = RandomFloats(node.data.shape, random);
  }
  for (const NodeId result : source.results) {
    for (const int64_t width : widths) {
      const TensorLayout layout(source[result].info.dtype, source[result].info.shape, {width});
      model.weights.tensors.push_back({result, layout, model.plan.weights_bytes});
      model.plan.weights_bytes += layout.StoredBytes() + 3;
    }
  }

  const std::string file = WeightsOf(model);
  const std::vector<TensorData> expected = Ok(Evaluate(source, {}));
  for (size_t i = 0; i < model.weights.tensors.size(); ++i) {
    const auto& [value, layout, offset] = model.weights.tensors[i];
    const int64_t width = layout.panels().width;
    const StructInfo& info = source[value].info;
    EXPECT_TRUE(Unpack(std::string_view(file).substr(offset), info, layout.panels()).bytes.view ==
                expected[i / widths.size()].bytes.view)
        << "%" << value << " in panels of " << width;
    EXPECT_EQ(file.substr(offset + layout.StoredBytes(), 3), std::string(3, 0));
  }
}

TEST(WriteWeights, PacksAScaledFilterThatSpansSeveralBlocks) {
  ExpectStoredExactly(R"(
      %w = weight f32[35, 1001, 3, 3]
      %scale = weight f32[35]
      %filter = transpose %w {axes=[2, 3, 1, 0]}
      %y = mul %filter, %scale
      return %y)",
                      {0, 8, 32});
}

TEST(WriteWeights, SlicesBackwardThroughPadding) {
  ExpectStoredExactly(R"(
      %w = weight f32[2, 60]
      %fill = weight f32[]
      %a = reshape %w {shape=[6, 20]}
      %padded = pad %a, %fill {before=[2, 9], after=[3, 7]}
      %b = reshape %padded {shape=[11, 1, 36]}
      %y = slice %b {shape=[5, 1, 12], starts=[1, 0, 35], steps=[2, 1, -3]}
      return %padded, %y)",
                      {0, 1, 4, 64});
}

TEST(WriteWeights, ConcatenatesAlongEitherAxis) {
  ExpectStoredExactly(R"(
      %a = weight f32[5, 37]
      %none = weight f32[5, 0]
      %b = weight f32[3, 5]
      %turned = transpose %b {axes=[1, 0]}
      %wide = concat %a, %none, %turned, %a {axis=1}
      %tall = concat %wide, %wide
      %backward = slice %tall {shape=[4, 15], starts=[9, 76], steps=[-3, -5]}
      return %wide, %tall, %backward)",
                      {0, 4, 16});
}

TEST(WriteWeights, InterleavesRowsOfBytes) {
  ExpectStoredExactly(R"(
      %w = weight f32[3, 12, 37]
      %range = constant f32[] [127]
      %scaled = mul %w, %range
      %y = cast %scaled {dtype=i8}
      return %y)",
                      {0, 8, 32});
}

TEST(WriteWeights, DequantizesAlongEitherAxis) {
  ExpectStoredExactly(R"(
      %w = weight f32[37, 19]
      %range = constant f32[] [255]
      %square = mul %w, %w
      %scaled = mul %square, %range
      %bytes = cast %scaled {dtype=u8}
      %scales = weight f32[37, 5]
      %zeros = slice %bytes {shape=[37, 2], starts=[0, 3], steps=[1, 1]}
      %rows = dequantize %bytes, %scales, %zeros {shape=[37, 75], axis=1, block=16, bits=2}
      %y = transpose %rows {axes=[1, 0]}
      %backward = slice %rows {shape=[5, 11], starts=[1, 73], steps=[7, -7]}
      %steps = weight f32[8, 19]
      %zero = weight f32[]
      %columns = dequantize %bytes, %steps, %zero {shape=[37, 19], block=5}
      return %y, %backward, %columns)",
                      {0, 16});
}

TEST(WriteWeights, SplitsAVectorThatIsDecodedThroughACodebook) {
  ExpectStoredExactly(R"(
      %w = weight f32[158]
      %range = constant f32[] [255]
      %square = mul %w, %w
      %scaled = mul %square, %range
      %bytes = cast %scaled {dtype=u8}
      %scales = weight f32[20]
      %zero = constant f32[] [0]
      %book = weight f32[16]
      %flat = dequantize %bytes, %scales, %zero, %book {shape=[315], block=16, bits=4, descends=true}
      %split = reshape %flat {shape=[5, 7, 9]}
      %y = transpose %split {axes=[2, 0, 1]}
      %backward = slice %split {shape=[2, 3, 4], starts=[4, 1, 8], steps=[-3, 2, -2]}
      return %y, %backward)",
                      {0, 4});
}

TEST(WriteWeights, RoundsEveryStepInItsOwnType) {
  for (const std::string_view dtype : {"f16", "bf16", "f32", "f64"}) {
    SCOPED_TRACE(dtype);
    ExpectStoredExactly(Format(R"(
        %w = weight f32[19, 19]
        %rounded = cast %w {{dtype={0}}}
        %a = cast %rounded {{dtype={1}}}
        %b = transpose %a {{axes=[1, 0]}}
        %product = mul %a, %b
        %sum = add %product, %a
        %square = mul %sum, %sum
        %root = sqrt %square
        %quotient = div %root, %b
        %y = sub %quotient, %a
        %integers = cast %y {{dtype=i8}}
        %narrow = transpose %integers {{axes=[1, 0]}}
        %stored = cast %y {{dtype={0}}}
        return %stored, %narrow)",
                               dtype, dtype == "f64" ? "f64" : "f32"),
                        {0, 16});
  }
}

}  // namespace
}  // namespace granary
