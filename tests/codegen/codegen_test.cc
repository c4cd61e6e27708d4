// Compiles kernels for each CPU target, runs them, and compares them with the interpreter. Code for
// aarch64 runs under qemu. A target that this machine cannot run is reported as skipped.

#include "compiler/codegen/codegen.h"

#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "compiler/link/link.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/plain_loops.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/cpu/cpu_rule.h"
#include "compiler/target/host.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/text.h"
#include "ir/loops/interpreter.h"
#include "ir/loops/text.h"
#include "support/file.h"
#include "support/testing.h"
#include "tests/support/random_kernel.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool IsEmulated(const Target& target) { return target.architecture == Architecture::kArm; }

// Returns the exit status of a shell command, in which $root is the system root for aarch64.
int ShellForArm(std::string_view command) {
  const std::string script =
      Format(R"(root="$TOOLCHAIN/aarch64-conda-linux-gnu/sysroot"; {})", command);
  const int status = std::system(script.c_str());
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Cross-compiles run_model.c against the model in `folder`. Every model here is named "test", so
// the program can run any of them.
std::filesystem::path BuildArmRunner(const std::filesystem::path& folder) {
  const int status = ShellForArm(Format(R"(TMPDIR='{0}' "$TOOLCHAIN/bin/clang-22" \
      --no-default-config --target=aarch64-unknown-linux-gnu --sysroot="$root" -fuse-ld=lld \
      -no-pie -nostdlib "$root/usr/lib/crt1.o" "$root/usr/lib/crti.o" "$root/usr/lib/crtn.o" \
      -I'{0}' tests/codegen/run_model.c '{0}/libtest.so' -lc -lm -lpthread -o '{0}/run_model')",
                                        folder.string()));
  if (status != 0) throw std::runtime_error("cannot cross-compile run_model.c");
  return std::filesystem::absolute(folder / "run_model");
}

// Runs the model in `folder` under qemu. Only an error that the model's run reports is returned.
// Any other failure, such as a missing emulator or output of the wrong size, ends the test.
Result<std::vector<TensorData>> RunUnderQemu(const std::filesystem::path& folder,
                                             const std::vector<TensorData>& inputs,
                                             const std::vector<Plan::Port>& ports) {
  constexpr int kRunFailed = 3;  // As in run_model.c.
  static const std::filesystem::path runner = BuildArmRunner(folder);
  std::string input_bytes;
  for (const TensorData& input : inputs) input_bytes += input.bytes.view;
  Ok(WriteFile(folder / "inputs", input_bytes));

  const int status = ShellForArm(Format(
      R"(cd '{}' && LD_LIBRARY_PATH=. "$QEMU_AARCH64" -L "$root" '{}' <inputs >outputs 2>errors)",
      folder.string(), runner.string()));
  const std::string errors(Ok(MapFile(folder / "errors")).view);
  if (status == kRunFailed) return Fail("{}", errors);
  if (status != 0) throw std::runtime_error(Format("qemu ended with {}: {}", status, errors));

  const SharedBytes output_bytes = Ok(MapFile(folder / "outputs"));
  std::vector<TensorData> outputs;
  size_t offset = 0;
  for (const Plan::Port& port : ports) {
    const int64_t count = port.shape.front().AsInteger().value();
    const size_t size = count * ByteSize(port.dtype);
    if (offset + size > output_bytes.view.size()) throw std::runtime_error("too little output");
    outputs.push_back({port.dtype, {count}, output_bytes.Slice(offset, size)});
    offset += size;
  }
  if (offset != output_bytes.view.size()) throw std::runtime_error("too much output");
  return outputs;
}

// Compiles the kernel as a model of one call, and runs that on two threads.
Result<std::vector<TensorData>> RunKernel(const LoopKernel& loops, const Target& target,
                                          const std::vector<TensorData>& arguments,
                                          const std::vector<int64_t>& variables = {}) {
  Ok(Verify(loops));
  Bindings values;
  for (size_t i = 0; i < variables.size(); ++i) values[loops.variables[i]] = variables[i];
  KernelObject object = Ok(GenerateObject(loops, target, "kernel"));
  for (Expr* bytes : {&object.scratch_bytes, &object.thread_scratch_bytes})
    *bytes = Simplify(Substitute(*bytes, values));
  LinkInput input{.name = "test", .target = target, .kernels = {object}};
  Plan::Step& call = input.plan.steps.emplace_back(Plan::Action::kCall);
  call.values = ToShape(variables);
  const auto add_ports = [&](const std::vector<Buffer>& buffers, Plan::Space space,
                             std::vector<Plan::Port>& ports) {
    for (const Buffer& buffer : buffers) {
      call.arguments.push_back({space, std::ssize(ports)});
      ports.push_back({buffer.name, buffer.dtype, {Simplify(Substitute(buffer.size, values))}});
    }
  };
  add_ports(loops.parameters, Plan::Space::kInput, input.plan.inputs);
  add_ports(loops.results, Plan::Space::kOutput, input.plan.outputs);

  const std::filesystem::path folder = NewTestFolder();
  const LinkedModel linked = Ok(Link(input));
  Ok(WriteFile(folder / "libtest.so", linked.shared_library));
  Ok(WriteFile(folder / "test.weights", WeightsFile({})));
  if (!IsEmulated(target)) return Ok(LoadedModel::Load(folder, "test", 2)).Run(arguments);
  Ok(WriteFile(folder / "test.h", linked.header));
  return RunUnderQemu(folder, arguments, input.plan.outputs);
}

// The parameter is the target's position in CpuTargets().
class GeneratedCode : public testing::TestWithParam<size_t> {
 protected:
  void SetUp() override {
    if (!IsEmulated(target_) && !HostCanRun(target_))
      GTEST_SKIP() << "this machine lacks the instructions of " << target_.name;
  }

  const Target target_ = CpuTargets()[GetParam()];
};

INSTANTIATE_TEST_SUITE_P(On, GeneratedCode, testing::Range(size_t{0}, CpuTargets().size()),
                         [](const auto& info) {
                           std::string name(CpuTargets()[info.param].name);
                           std::ranges::replace_if(
                               name, [](char c) { return std::isalnum(c) == 0; }, '_');
                           return name;
                         });

TensorData VectorOf(DType dtype, const std::vector<Scalar>& elements) {
  std::string bytes(elements.size() * ByteSize(dtype), '\0');
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    WriteScalar(dtype, bytes.data(), i, elements[i]);
  return {dtype, {std::ssize(elements)}, SharedBytes::Own(std::move(bytes))};
}

// A kernel with a result for each of the values, made from the elements of two parameters.
LoopKernel Elementwise(DType dtype, int64_t steps, int64_t lanes,
                       const std::function<std::vector<Expr>(Expr, Expr)>& values) {
  const Expr at = Expr::Variable("step") * lanes + Expr::Variable("lane");
  LoopKernel loops{.parameters = {{"a", dtype, steps * lanes}, {"b", dtype, steps * lanes}}};
  Block stores;
  for (const Expr& value : values(Expr::Load("a", dtype, {at}), Expr::Load("b", dtype, {at}))) {
    loops.results.push_back({Format("y{}", stores.size()), value.dtype(), steps * lanes});
    stores.emplace_back(Store{loops.results.back().name, at, value});
  }
  loops.body = {
      For{LoopKind::kSerial, "step", steps, {For{LoopKind::kVector, "lane", lanes, stores}}}};
  return loops;
}

std::vector<Scalar> EdgeValues(DType dtype) {
  std::vector<Scalar> values;
  for (const double real : {-kInfinity, -3e9, -130.0, -7.0, -2.5, -1.0, -0.0, 0.0, 0.5, 1.0, 1.5,
                            2.0, 3.0, 300.0, 1e19, kInfinity, std::nan("")}) {
    values.push_back(ConvertScalar(DType::kF64, dtype, Scalar::Real(real)));
  }
  return values;
}

// Every cast, and every kind that takes the type, on operands that cannot fault.
std::vector<Expr> AllOperations(const Expr& a, const Expr& b) {
  std::vector<Expr> values{Select(Equal(a, b), b, a)};
  for (const DTypeInfo& type : kDTypes) {
    if (CanCast(a.dtype(), type.key)) values.push_back(Expr::Cast(type.key, a));
    if (CanBitCast(a.dtype(), type.key)) values.push_back(Expr::BitCast(type.key, a));
  }
  const Expr divisor = Select(Equal(b, Expr::Number(b.dtype(), 0)), Expr::Number(b.dtype(), 5), b);
  for (const ExprKind kind : AllExprKinds()) {
    if (kind == ExprKind::kCheckedIndex) continue;
    const Expr right = IsDivision(kind) && !IsFloat(b.dtype()) ? divisor : b;
    for (const auto& operands : {std::vector{a}, {a, right}, {a, Expr::Number(a.dtype(), 3)}}) {
      if (CheckOperands(kind, operands)) values.push_back(Expr::Make(kind, operands));
    }
  }
  return values;
}

bool IsClose(DType dtype, Scalar actual, Scalar expected) {
  if (!IsFloat(dtype)) return actual.integer == expected.integer;
  if (std::isnan(expected.real())) return std::isnan(actual.real());
  if (std::isinf(expected.real())) return actual.real() == expected.real();
  return std::abs(actual.real() - expected.real()) <=
         (5e-7 * std::abs(expected.real())) + std::numeric_limits<float>::denorm_min();
}

void ExpectAsInterpreted(const LoopKernel& loops, const Target& target, const TensorData& a,
                         const TensorData& b) {
  const std::vector<std::string> expected =
      Ok(Interpret(loops, std::array{a.bytes.view, b.bytes.view}));
  const std::vector<TensorData> results = Ok(RunKernel(loops, target, {a, b}));
  const Block& stores = std::get<For>(std::get<For>(loops.body[0]).body[0]).body;
  for (size_t result = 0; result < results.size(); ++result) {
    const DType dtype = results[result].dtype;
    for (int64_t i = 0; i < a.ElementCount(); ++i) {
      const Scalar actual = ReadScalar(dtype, results[result].bytes.view, i);
      const Scalar wanted = ReadScalar(dtype, expected[result], i);
      ASSERT_TRUE(IsClose(dtype, actual, wanted))
          << Format("{} on {}, with {} a = {} and b = {}, gives {}, not {}",
                    Print(std::get<Store>(stores[result]).value), target.name, Name(a.dtype),
                    Print(a.dtype, ReadScalar(a.dtype, a.bytes.view, i)),
                    Print(b.dtype, ReadScalar(b.dtype, b.bytes.view, i)), Print(dtype, actual),
                    Print(dtype, wanted));
    }
  }
}

TEST_P(GeneratedCode, AgreesWithTheInterpreterOnEdgeValuesOfEveryOperation) {
  for (const DTypeInfo& type : kDTypes) {
    const DType dtype = type.key;
    if (IsEncoded(dtype)) continue;  // Nothing computes on them.
    const std::vector<Scalar> edges = EdgeValues(dtype);
    std::vector<Scalar> a;
    std::vector<Scalar> b;
    for (const Scalar edge : edges) {
      a.insert(a.end(), edges.size(), edge);
      b.append_range(edges);
    }
    // The odd length leaves one lane over, so scalar code runs too.
    const LoopKernel loops =
        Elementwise(dtype, std::ssize(edges), std::ssize(edges), AllOperations);
    ExpectAsInterpreted(loops, target_, VectorOf(dtype, a), VectorOf(dtype, b));
  }
}

TEST_P(GeneratedCode, HasAccurateVectorMathOverAllMagnitudes) {
  constexpr int64_t kCount = 1 << 18;
  std::mt19937 random(1);
  std::vector<Scalar> any_bits;
  std::vector<Scalar> moderate;
  for (int64_t i = 0; i < kCount; ++i) {
    any_bits.push_back(Scalar::Real(std::bit_cast<float>(static_cast<uint32_t>(random()))));
    moderate.push_back(
        Scalar::Real(std::uniform_real_distribution(-1.0, 1.0)(random) * (i % 4 == 0 ? 100 : 10)));
  }
  const LoopKernel loops =
      Elementwise(DType::kF32, kCount / 16, 16, [](const Expr& a, const Expr& b) {
        std::vector values{Expr::Make(ExprKind::kRem, {a, b}), Expr::Make(ExprKind::kRem, {b, a})};
        for (const ExprKind kind : {ExprKind::kExp, ExprKind::kLog, ExprKind::kTanh, ExprKind::kErf,
                                    ExprKind::kSin, ExprKind::kCos, ExprKind::kAtan}) {
          values.insert(values.end(), {Expr::Make(kind, {a}), Expr::Make(kind, {b})});
        }
        return values;
      });
  ExpectAsInterpreted(loops, target_, VectorOf(DType::kF32, any_bits),
                      VectorOf(DType::kF32, moderate));
}

Schedule ByRule(const TensorProgram& program, const Target& target) {
  return Ok(CpuRuleSchedule(program, Ok(CpuRuleVariant(program, target)), target));
}

TEST_P(GeneratedCode, ComputesRandomKernelsUnderRandomAndRuleSchedules) {
  for (uint32_t seed = 0; seed < 204; ++seed) {
    // Targets take alternate pairs of seeds, so that each gets both kinds of schedule.
    if (seed / 2 % 2 != GetParam() % 2) continue;
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TestKernel kernel = (seed < 120   ? RandomKernel
                               : seed < 180 ? SymbolicKernel
                                            : AttentionKernel)(seed);
    const Schedule schedule =
        seed % 2 == 0 ? RandomSchedule(kernel.program, random) : ByRule(kernel.program, target_);
    const LoopKernel loops = Ok(BuildLoops(kernel.program, schedule));
    TensorData actual =
        Ok(RunKernel(loops, target_, Packed(kernel.arguments, schedule.variant), kernel.variables))
            .front();
    actual.shape = kernel.expected.shape;
    EXPECT_EQ(MessageOf(Compare(actual, kernel.expected, 1e-4)), "(no error)") << Print(loops);
  }
}

TEST_P(GeneratedCode, ComputesProductsOfNarrowWeightsAsTheyAreDefined) {
  for (uint32_t count = 0; count < 64; ++count) {
    const auto seed = static_cast<uint32_t>((64 * GetParam()) + count);
    SCOPED_TRACE(seed);
    const TestKernel kernel = NarrowKernel(seed, target_);
    const Schedule schedule = ByRule(kernel.program, target_);
    const LoopKernel loops = Ok(BuildLoops(kernel.program, schedule));
    TensorData actual =
        Ok(RunKernel(loops, target_, Packed(kernel.arguments, schedule.variant), kernel.variables))
            .front();
    actual.shape = kernel.expected.shape;
    const double tolerance = IsFloat(actual.dtype) ? 1e-5 : 0;
    EXPECT_EQ(MessageOf(Compare(actual, kernel.expected, tolerance)), "(no error)") << Print(loops);
  }
}

// A product of bytes. About half of them have the extreme value, at which a 16-bit sum would
// saturate.
TestKernel ByteProduct(DType left, DType right, int64_t depth) {
  std::mt19937 random(1);
  const auto bytes = [&](DType dtype, int64_t rows, int64_t columns) {
    std::vector<uint8_t> elements(rows * columns, dtype == DType::kU8 ? 0xff : 0x80);
    for (uint8_t& each : elements) each = random() % 2 == 0 ? each : random() % 256;
    return TensorData::Of(dtype, {rows, columns}, elements);
  };
  return MakeTestKernel(Ok(ParseFunction(Format(R"(func {{
    %x = parameter {{dtype={1}, shape=[11, {0}]}}
    %w = parameter {{dtype={2}, shape=[{0}, 70]}}
    %y = matmul %x, %w
    return %y
  }})",
                                                depth, Name(left), Name(right)))),
                        {bytes(left, 11, depth), bytes(right, depth, 70)});
}

TEST_P(GeneratedCode, MultipliesBytesExactly) {
  for (const TestKernel& kernel :
       {ByteProduct(DType::kU8, DType::kI8, 24), ByteProduct(DType::kI8, DType::kU8, 24),
        ByteProduct(DType::kI8, DType::kI8, 24), ByteProduct(DType::kU8, DType::kU8, 24),
        ByteProduct(DType::kU8, DType::kI8, 23)}) {
    const Schedule schedule = ByRule(kernel.program, target_);
    const LoopKernel loops = Ok(BuildLoops(kernel.program, schedule));
    const std::vector<TensorData> actual =
        Ok(RunKernel(loops, target_, Packed(kernel.arguments, schedule.variant)));
    EXPECT_TRUE(actual[0].bytes.view == kernel.expected.bytes.view) << Print(loops);
  }
}

TEST(Codegen, UsesEachTargetsDotProducts) {
  const auto assembly = [](std::string_view name, std::string_view left, std::string_view right) {
    const bool is_quantized = left == "f32";
    const TensorProgram program = Ok(Lower(Ok(ParseFunction(Format(
        R"(func {{
          %x = parameter {{dtype={}, shape=[12, 64]}}
          %w = parameter {{dtype={}, shape=[{}, 64]}}
          %one = constant f32[] [1]
          %y = {}
          return %y
        }})",
        left, right, is_quantized ? 32 : 64,
        is_quantized ? "quantized_matmul %x, %w, %one, %one {shape=[64, 64], block=32, bits=4}"
                     : "matmul %x, %w")))));
    const Target target = Ok(TargetNamed(name));
    const LoopKernel loops = Ok(BuildLoops(program, ByRule(program, target)));
    return Ok(GenerateListing(loops, target, Listing::kAssembly));
  };
  using testing::ContainsRegex;
  EXPECT_THAT(assembly("x86-64-v4-vnni", "u8", "i8"), ContainsRegex("vpdpbusd[^\n]*zmm"));
  EXPECT_THAT(assembly("x86-64-v4-vnni", "f32", "u8"), ContainsRegex("vpdpbusd[^\n]*zmm"));
  EXPECT_THAT(assembly("x86-64-v4", "i16", "i16"), ContainsRegex("vpmaddwd[^\n]*zmm"));
  EXPECT_THAT(assembly("x86-64-v4", "f32", "u8"), ContainsRegex("vpmaddubsw[^\n]*zmm"));
  EXPECT_THAT(assembly("x86-64-v3", "f32", "u8"), ContainsRegex("vpmaddubsw[^\n]*ymm"));
  EXPECT_THAT(assembly("x86-64-v3", "u8", "i8"), ContainsRegex("vpmaddubsw[^\n]*ymm"));
  EXPECT_THAT(assembly("aarch64-dotprod", "f32", "u8"), HasSubstr("sdot"));
  EXPECT_THAT(assembly("aarch64-dotprod", "u8", "u8"), HasSubstr("udot"));
  // The passes and the schedules go by these two, so they must agree with what is emitted.
  for (const Target& target : CpuTargets()) {
    const bool is_x86 = target.architecture == Architecture::kX86;
    const std::string bytes = assembly(target.name, is_x86 ? "u8" : "i8", "i8");
    EXPECT_EQ(target.HasByteDot(), bytes.contains(is_x86 ? "vpdpbusd" : "sdot")) << target.name;
    const std::string pairs = assembly(target.name, "i16", "i16");
    EXPECT_EQ(target.HasPairDot(), pairs.contains("pmaddwd") || pairs.contains("vpdpwssd"))
        << target.name;
  }
}

TEST_P(GeneratedCode, AgreesWithTheInterpreterOnSequentialPrimitives) {
  std::mt19937 random(1);
  for (const auto& [parameters, node] :
       std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"f32, shape=[n, 3]"}, "arg_top_k %0 {descends=true, shape=[5]}"},
           {{"i64, shape=[2, n]"}, "arg_sort %0 {axis=1}"},
           {{"i8, shape=[1, n]", "i8, shape=[1, 37]"}, "search_sorted %0, %1"},
           {{"bool, shape=[n]"}, "true_indices %0 {shape=[20]}"},
           {{"f32, shape=[1, n, 4]", "f32, shape=[1, 2, n]", "bool, shape=[1, 2, n]",
             "f32, shape=[]"},
            "pick_boxes %0, %1, %2, %3 {shape=[40]}"},
           {{"f64, shape=[n, 2, 16]", "f64, shape=[2, 16]"}, "fft %0, %1"},
           {{"f32, shape=[n, 5, 5]"}, "determinant %0"},
           {{"f32, shape=[3, n]"}, "cumulative_sum %0"}}) {
    std::string text = "func {";
    for (size_t i = 0; i < parameters.size(); ++i)
      text += Format(" %{} = parameter {{dtype={}}}", i, parameters[i]);
    const LoopKernel loops =
        PlainLoops(Ok(Lower(Ok(ParseFunction(Format("{} %y = {} return %y }}", text, node))))));
    for (const int64_t n : {7, 150}) {
      std::vector<TensorData> arguments;
      std::vector<std::string_view> bytes;
      for (const Buffer& buffer : loops.parameters) {
        std::vector<Scalar> elements(*Simplify(Substitute(buffer.size, {{"n", n}})).AsInteger());
        for (Scalar& element : elements) {
          const int64_t number = random() % (buffer.dtype == DType::kBool ? 2 : 50);
          element = IsFloat(buffer.dtype)
                        ? Narrow(buffer.dtype, Scalar::Real(static_cast<double>(number) / 64))
                        : Scalar{number};
        }
        bytes.push_back(arguments.emplace_back(VectorOf(buffer.dtype, elements)).bytes.view);
      }
      EXPECT_EQ(Ok(RunKernel(loops, target_, arguments, {n})).at(0).bytes.view,
                Ok(Interpret(loops, bytes, std::array{n})).at(0))
          << node << " with n = " << n;
    }
  }
}

TEST_P(GeneratedCode, DividesIndicesByAnExtentExactly) {
  const LoopKernel loops = Ok(ParseLoopKernel(R"(kernel[first, d]() (i64 y[8]) {
    for i < 4 { y[i * 2] = floor_div(first + i, d)  y[i * 2 + 1] = floor_mod(first + i, d) }
  })"));
  constexpr int64_t kLarge = int64_t{1} << 40;
  // Each run of four dividends crosses a multiple of its divisor.
  for (const auto& [first, divisor] : std::vector<std::pair<int64_t, int64_t>>{
           {0, 1}, {kLarge - 5, 3}, {kLarge - 6, kLarge - 4}, {kLarge - 4, 2}, {96, 49}}) {
    std::vector<int64_t> expected;
    for (int64_t n = first; n < first + 4; ++n)
      expected.insert(expected.end(), {n / divisor, n % divisor});
    EXPECT_TRUE(Ok(RunKernel(loops, target_, {}, {first, divisor}))[0].bytes.view ==
                TensorData::Of(DType::kI64, {8}, expected).bytes.view)
        << first << " / " << divisor;
  }
}

TEST_P(GeneratedCode, TransposesTilesOfEverySizeAndType) {
  for (const DType dtype : {DType::kU8, DType::kI16, DType::kF32, DType::kI64}) {
    for (const auto& [rows, lanes] : {std::pair(4, 4), {16, 16}, {6, 8}, {16, 4}, {7, 8}}) {
      const LoopKernel loops = Ok(ParseLoopKernel(Format(R"(kernel({0} x[{3}]) ({0} y[{3}]) {{
            for row < {1} {{ vector lane < {2} {{ y[row * {2} + lane] = x[lane * {1} + row] }} }}
          }})",
                                                         Name(dtype), rows, lanes, rows * lanes)));
      std::vector<Scalar> counting;
      for (int i = 0; i < rows * lanes; ++i) counting.push_back(Expr::Number(dtype, i).value());
      const TensorData x = VectorOf(dtype, counting);
      EXPECT_TRUE(Ok(RunKernel(loops, target_, {x}))[0].bytes.view ==
                  Ok(Interpret(loops, std::array{x.bytes.view}))[0])
          << Print(loops);
      EXPECT_EQ(Ok(GenerateListing(loops, target_, Listing::kLlvm)).contains("insertelement"),
                rows % 2 != 0);
    }
  }
}

TEST_P(GeneratedCode, ReportsFaultsFromAnyLaneAndThread) {
  const auto message_for = [&](std::string_view value, int64_t last) {
    const LoopKernel loops = Ok(ParseLoopKernel(Format(R"(kernel(i64 x[10]) (i64 y[10]) {{
      parallel t < 2 {{ vector l < 5 {{ let i = x[t * 5 + l]  y[t * 5 + l] = {} }} }}
    }})",
                                                       value)));
    std::vector<int64_t> x(10, 1);
    x.back() = last;
    return MessageOf(RunKernel(loops, target_, {TensorData::Of(DType::kI64, {10}, x)}));
  };
  EXPECT_EQ(message_for("x[checked_index(i, 10)]", 9), "(no error)");
  EXPECT_THAT(message_for("x[checked_index(i, 10)]", 10), HasSubstr("out of range"));
  EXPECT_THAT(message_for("x[checked_index(i, 10)]", -1), HasSubstr("out of range"));
  EXPECT_EQ(message_for("div(7, i)", 2), "(no error)");
  EXPECT_THAT(message_for("div(7, i)", 0), HasSubstr("zero"));
}

TEST(Codegen, UsesEachTargetsWidestMultiplyAdd) {
  const LoopKernel loops = Elementwise(DType::kF32, 8, 16, [](const Expr& a, const Expr& b) {
    return std::vector{Expr::Make(ExprKind::kMulAdd, {a, b, a})};
  });
  const auto assembly = [&](std::string_view target) {
    return Ok(GenerateListing(loops, Ok(TargetNamed(target)), Listing::kAssembly));
  };
  EXPECT_THAT(assembly("x86-64-v2"), HasSubstr("\tmulps"));
  EXPECT_THAT(assembly("x86-64-v3"), testing::ContainsRegex("vfmadd...ps[^\n]*ymm"));
  EXPECT_THAT(assembly("x86-64-v4"), testing::ContainsRegex("vfmadd...ps[^\n]*zmm"));
  EXPECT_THAT(assembly("aarch64"), testing::ContainsRegex("fmla[^\n]*\\.4s"));
}

TEST_P(GeneratedCode, ConvertsEveryShortFloatAndEachTieBetweenTwo) {
  constexpr int64_t kCount = 1 << 16;
  std::vector<uint16_t> bits(kCount);
  std::ranges::iota(bits, 0);
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    const TensorData all = TensorData::Of(dtype, {kCount}, bits);
    std::ranges::rotate(bits, bits.begin() + 1);
    const LoopKernel loops = Elementwise(dtype, kCount / 16, 16, [&](const Expr& a, const Expr& b) {
      const Expr half = Expr::Number(DType::kF64, 0.5);
      const Expr tie = (Expr::Cast(DType::kF64, a) + Expr::Cast(DType::kF64, b)) * half;
      std::vector values{Expr::Cast(DType::kF32, a),
                         Expr::Cast(dtype, Expr::Cast(DType::kF32, tie))};
      for (const double nudge : {1 - 1e-12, 1.0, 1 + 1e-12})
        values.push_back(Expr::Cast(dtype, tie * Expr::Number(DType::kF64, nudge)));
      return values;
    });
    ExpectAsInterpreted(loops, target_, all, TensorData::Of(dtype, {kCount}, bits));
  }
}

}  // namespace
}  // namespace granary
