#include "compiler/link/link.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>
#include <malloc.h>

#include <cmath>

#include "compiler/codegen/llvm/emit.h"
#include "compiler/link/libraries.h"
#include "compiler/link/model_name.h"
#include "compiler/link/test_kernels.h"
#include "support/file.h"
#include "support/testing.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

using enum Plan::Space;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kCount = 1024;
constexpr int64_t kBytes = kCount * 4;

Target HostTarget() { return Ok(TargetNamed("x86-64-v2")); }

KernelObject FloatKernel(const Target& target, std::string_view name, std::string_view value,
                         std::string_view declarations = "") {
  return MakeElementwiseKernel(target, name, kCount,
                               Format("%x = load float, ptr %a\n%y = load float, ptr %b\n"
                                      "%z = {}\nstore float %z, ptr %result",
                                      value),
                               declarations);
}

Plan::Step Call(size_t kernel, std::vector<Plan::Location> arguments, std::string origin) {
  return {Plan::Action::kCall, std::move(arguments), {}, std::move(origin), kernel};
}

// y = fmod(x + 2 w, v), which uses every memory space, a setup call and libm.
LinkInput ExampleInput(std::string name, const Target& target = HostTarget()) {
  const KernelObject add = FloatKernel(target, "add", "fadd float %x, %y");
  return {
      .name = std::move(name),
      .target = target,
      .plan = {.inputs = {{"x", DType::kF32, {2, kCount / 2}}},
               .outputs = {{"y", DType::kF32, {kCount}}},
               .setup_steps = {Call(0, {{kWeights, 0}, {kWeights, 0}, {kDerived, 64}}, "twice")},
               .steps = {Call(2, {{kInput, 0}, {kDerived, 64}, {kArena, 128}}, "sum"),
                         Call(1, {{kArena, 128}, {kWeights, kBytes}, {kOutput, 0}}, "rest")},
               .arena_bytes = 128 + kBytes,
               .weights_bytes = 2 * kBytes,
               .derived_bytes = 64 + kBytes},
      .kernels = {add, FloatKernel(target, "mod", "frem float %x, %y"), add},
      .weights_fingerprint = {{1, 2, 3}, {4}}};
}

std::vector<float> CountFrom(float first, int64_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = first++;
  return values;
}

TensorData ExampleX() { return TensorData::Of(DType::kF32, {2, kCount / 2}, CountFrom(9, kCount)); }

std::string ExampleWeights(float first = 1) {
  return std::string(TensorData::Of(DType::kF32, {}, CountFrom(first, 2 * kCount)).bytes.view);
}

void ExpectExampleResult(LoadedModel& model, float first_weight = 1) {
  const std::vector<float> w = CountFrom(first_weight, 2 * kCount);
  std::vector<float> y = CountFrom(9, kCount);
  for (int64_t i = 0; i < kCount; ++i) y[i] = std::fmod(y[i] + (2 * w[i]), w[kCount + i]);
  const std::vector<TensorData> outputs = Ok(model.Run({ExampleX()}));
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_THAT(outputs[0].shape, testing::ElementsAre(kCount));
  EXPECT_TRUE(outputs[0].bytes.view == TensorData::Of(DType::kF32, {}, y).bytes.view);
}

std::filesystem::path Install(const LinkInput& input, std::string_view weights = ExampleWeights()) {
  const std::filesystem::path folder = NewTestFolder();
  Ok(WriteFile(folder / Format("lib{}.so", input.name), Ok(Link(input)).shared_library));
  Ok(WriteFile(folder / Format("{}.weights", input.name),
               WeightsFile(input.weights_fingerprint, weights)));
  return folder;
}

TEST(LinkTest, RunsOnAnyNumberOfThreads) {
  const std::filesystem::path folder = Install(ExampleInput("net"));
  for (const int threads : {0, 1, 2, 7}) {
    LoadedModel model = Ok(LoadedModel::Load(folder, "net", threads));
    ExpectExampleResult(model);
    EXPECT_EQ(Ok(model.Time({ExampleX()}, 3)).size(), 3);
  }
}

TEST(LinkTest, ModelsOfOneNameKeepTheirOwnPlansInOneProcess) {
  LinkInput other = ExampleInput("net");
  other.plan.inputs[0].name = "other";
  other.weights_fingerprint = {{4}};
  LoadedModel first = Ok(LoadedModel::Load(Install(ExampleInput("net")), "net", 2));
  LoadedModel second = Ok(LoadedModel::Load(Install(other, ExampleWeights(5)), "net", 2));
  EXPECT_EQ(first.Inputs().at(0).name, "x");
  EXPECT_EQ(second.Inputs().at(0).name, "other");
  ExpectExampleResult(first);
  ExpectExampleResult(second, 5);
}

TEST(LinkTest, RunsAnEmptyPlan) {
  const LinkInput input = {.name = "empty", .target = HostTarget()};
  LoadedModel model = Ok(LoadedModel::Load(Install(input, ""), "empty", 1));
  EXPECT_TRUE(Ok(model.Run({})).empty());
}

TEST(LinkTest, PortsKeepEveryTypeAndShape) {
  LinkInput input = {.name = "ports", .target = HostTarget()};
  for (int number = 0; number < std::ssize(kDTypes); ++number) {
    input.plan.inputs.push_back({Format("port{}", number), static_cast<DType>(number),
                                 Shape(number % 4, Expr(number % 3))});
  }
  const std::vector<LoadedModel::Port> ports =
      Ok(LoadedModel::Load(Install(input, ""), "ports", 1)).Inputs();
  ASSERT_EQ(ports.size(), input.plan.inputs.size());
  for (size_t index = 0; const Plan::Port& port : input.plan.inputs) {
    EXPECT_THAT(ports[index++], testing::FieldsAre(port.name, port.dtype, StaticExtents(port.shape),
                                                   testing::Each("")));
  }
}

TEST(LinkTest, AFaultNamesItsCallAndLeavesTheModelUsable) {
  constexpr std::string_view kFaultOnZero = R"(
    %x = load i32, ptr %a
    store i32 %x, ptr %result
    %is_zero = icmp eq i32 %x, 0
    br i1 %is_zero, label %bad, label %good
  bad:
    store atomic i32 2, ptr %fault monotonic, align 4
    br label %good
  good:)";
  const LinkInput input = {
      .name = "net",
      .target = HostTarget(),
      .plan = {.inputs = {{"x", DType::kI32, {2}}},
               .outputs = {{"y", DType::kI32, {2}}},
               .steps = {Call(0, {{kInput, 0}, {kInput, 0}, {kOutput, 0}}, "node '100%s' (Div)")}},
      .kernels = {MakeElementwiseKernel(HostTarget(), "divide", 2, kFaultOnZero)}};
  LoadedModel model = Ok(LoadedModel::Load(Install(input, ""), "net", 2));
  EXPECT_EQ(MessageOf(model.Run({TensorData::Of<int32_t>(DType::kI32, {2}, {1, 0})})),
            "integer division by zero in node '100%s' (Div)");
  EXPECT_TRUE(model.Run({TensorData::Of<int32_t>(DType::kI32, {2}, {1, 2})}));
}

TEST(LinkTest, WrongInputsAreNamed) {
  LoadedModel model = Ok(LoadedModel::Load(Install(ExampleInput("net")), "net", 1));
  TensorData x = ExampleX();
  x.shape = {kCount / 2, 2};
  EXPECT_EQ(MessageOf(model.Run({x})), "input 0 'x' has shape [512, 2], expected [2, 512]");
  x.dtype = DType::kI32;
  EXPECT_EQ(MessageOf(model.Time({x}, 1)), "input 0 'x' has type i32, expected f32");
  EXPECT_EQ(MessageOf(model.Run({})), "the number of inputs is 0, expected 1");
}

TEST(LinkTest, LoadRefusesWrongFiles) {
  const std::filesystem::path folder = Install(ExampleInput("net"));
  const auto load = [&] { return MessageOf(LoadedModel::Load(folder, "net", 1)); };
  Ok(WriteFile(folder / "net.weights", WeightsFile({{9}}, ExampleWeights())));
  EXPECT_THAT(load(), HasSubstr("net.weights: belongs to other code"));

  Ok(WriteFile(folder / "libnet.so", Ok(Link(ExampleInput("other"))).shared_library));
  EXPECT_THAT(load(), HasSubstr("undefined symbol: net_input"));
  const LinkInput arm = ExampleInput("net", Ok(TargetNamed("aarch64")));
  Ok(WriteFile(folder / "libnet.so", Ok(Link(arm)).shared_library));
  EXPECT_THAT(load(), HasSubstr("libnet.so was compiled for another architecture"));
  std::filesystem::resize_file(folder / "libnet.so", 4096);
  EXPECT_THAT(load(), HasSubstr("libnet.so is not a whole shared library"));
  std::filesystem::remove(folder / "libnet.so");
  EXPECT_THAT(load(), HasSubstr("libnet.so: No such file"));
}

TEST(LinkTest, GivesTheSameBytesWhateverWasLinkedBefore) {
  std::vector<std::string> first;
  for (const Target& target : CpuTargets()) {
    first.push_back(Encode(Ok(Link(ExampleInput("net", target)))));
  }
  LinkInput broken = ExampleInput("net");
  broken.kernels[1].symbol = "undefined";
  EXPECT_FALSE(Link(broken));

  for (size_t index = 0; const Target& target : CpuTargets()) {
    const LinkInput input = Ok(DecodeLinkInput(Encode(ExampleInput("net", target))));
    EXPECT_TRUE(Encode(Ok(Link(input))) == first[index++]) << target.name;
  }
}

// A warm task links thousands of times.
TEST(LinkTest, LeavesNoMemoryBehind) {
  const LinkInput input = ExampleInput("net");
  const auto heap_after_links = [&] {
    for (int i = 0; i < 20; ++i) Ok(Link(input));
    return mallinfo().uordblks;
  };
  const int settled = heap_after_links();
  EXPECT_LT(heap_after_links(), settled + 100'000);
}

TEST(LinkTest, KernelsImportOnlyWhatIsAllowed) {
  for (const Target& target : CpuTargets()) {
    LinkInput input = ExampleInput("net", target);
    const auto link_calling = [&](std::string_view function) {
      input.kernels[1] = FloatKernel(target, "call", Format("call float @{}(float %x)", function),
                                     Format("declare float @{}(float)", function));
      return Link(input);
    };
    EXPECT_THAT(MessageOf(link_calling("__extendhfsf2")),
                HasSubstr("undefined symbol: __extendhfsf2"));
    EXPECT_TRUE(link_calling("erff"));
  }
}

// Otherwise the check at load would let an illegal instruction through, or refuse a good CPU.
TEST(LinkTest, AModelRequiresTheFeaturesThatLlvmMayUse) {
  for (const Target& target : CpuTargets()) {
    const std::unique_ptr<llvm::TargetMachine> machine = MakeTargetMachine(target);
    for (const runtime::FeatureInfo& feature : runtime::kFeatures) {
      const bool is_arms = feature.probe.instruction == runtime::FeatureProbe::Instruction::kHwcap;
      if (feature.llvm_name == nullptr || is_arms != (target.architecture == Architecture::kArm))
        continue;
      EXPECT_EQ(machine->getMCSubtargetInfo()->checkFeatures(Format("+{}", feature.llvm_name)),
                target.Has(feature.key))
          << target.name << ' ' << feature.name;
    }
  }
}

TEST(LinkDeathTest, AFatalErrorOfTheLinkerIsShown) {
  const LinkedModel model = Ok(Link(ExampleInput("net")));
  const std::string_view cut_short = std::string_view(model.shared_library).substr(0, 32);
  EXPECT_DEATH(std::ignore = MakeSharedLibrary("libnet.so", model.static_library, {&cut_short, 1},
                                               Undefined::kAllowed),
               "lld crashed: .*file is too short");
}

TEST(LinkTest, RefusesAPlanThatPointsOutside) {
  const auto link_with = [](auto change) {
    LinkInput input = ExampleInput("net");
    change(input.plan);
    return MessageOf(Link(input));
  };
  EXPECT_EQ(link_with([](Plan& plan) { plan.steps[0].kernel = 3; }), "sum: there is no kernel 3");
  for (const Plan::Location location : {Plan::Location{kInput, 1},
                                        {kOutput, -1},
                                        {kArena, 4},
                                        {kWeights, 3 * kBytes},
                                        {kBlock, 0}}) {
    EXPECT_EQ(link_with([&](Plan& plan) { plan.steps[1].arguments[0] = location; }),
              Format("rest: no argument can lie at position {}", location.position));
  }
  EXPECT_THAT(link_with([](Plan& plan) { plan.setup_steps[0].arguments[0] = {kInput, 0}; }),
              HasSubstr("twice: no argument"));
  EXPECT_EQ(link_with([](Plan& plan) { plan.steps[0].action = Plan::Action::kIf; }),
            "sum: the step is malformed");
  EXPECT_THAT(link_with([](Plan& plan) { plan.arena_bytes = INT64_MAX; }), HasSubstr("the limit"));
  EXPECT_THAT(link_with([](Plan& plan) { plan.inputs[0].shape = {INT64_MAX, 4}; }),
              HasSubstr("'x' has shape"));
}

TEST(LinkTest, AnyFileStemIsAName) {
  for (const std::string name : {"all-MiniLM-L6.v2", "3d model", "模型", "--help", "@x", "...",
                                 "granary_v2", "MODEL", "a\"b\\", "int"}) {
    LoadedModel model = Ok(LoadedModel::Load(Install(ExampleInput(name)), name, 1));
    ExpectExampleResult(model);
  }
  for (const std::string& name : {std::string(), {"a/b"}, {"a\nb"}, std::string(201, 'a')}) {
    EXPECT_THAT(MessageOf(Link(ExampleInput(name))), HasSubstr("the model's name"));
  }
}

TEST(LinkTest, PrefixesAreCIdentifiers) {
  EXPECT_EQ(CPrefix("all-MiniLM-L6.v2"), "all_MiniLM_L6_v2");
  EXPECT_EQ(CPrefix("__3d  model_"), "model_3d_model");
  EXPECT_EQ(CPrefix("é"), "c3a9");
  EXPECT_EQ(CPrefix("..."), "model");
  EXPECT_EQ(CPrefix("granary v2"), "model_granary_v2");
}

TEST(LinkTest, NamesStayInsideTheHeadersComments) {
  LinkInput input = ExampleInput("my-net");
  input.plan.inputs[0].name = "MODEL */\n#error \\";
  const std::string header = Ok(Link(input)).header;
  EXPECT_THAT(header, HasSubstr(R"(//   0: "MODEL \052/\012#error \134" f32[2, 512])"));
  EXPECT_THAT(header, HasSubstr("GranaryStatus my_net_run("));
  EXPECT_THAT(header, Not(HasSubstr("MODEL_")));
}

}  // namespace
}  // namespace granary
