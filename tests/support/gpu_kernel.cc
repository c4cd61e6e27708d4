#include "tests/support/gpu_kernel.h"

#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gpu_rule.h"
#include "ir/graph/text.h"
#include "ir/loops/interpreter.h"
#include "ir/loops/text.h"
#include "support/testing.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

// In steps of 1/16, which every type of float holds exactly.
TensorData CoarseNumbers(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random) {
  const int64_t count = ElementCount(ToShape(shape)).value().integer;
  std::string bytes(count * ByteSize(dtype), '\0');
  for (int64_t i = 0; i < count; ++i) {
    const double value = (static_cast<double>(random() % 33) - 16) / (IsFloat(dtype) ? 16 : 1);
    WriteScalar(dtype, bytes.data(), i, Expr::Number(dtype, value).value());
  }
  return {dtype, shape, SharedBytes::Own(std::move(bytes))};
}

}  // namespace

TestKernel KernelOf(const std::string& body, const ExtentValues& extents) {
  const Function function = Ok(ParseFunction("func {" + body + " return %y }"));
  std::mt19937 random(1);
  std::vector<TensorData> arguments;
  for (const NodeId id : function.Parameters()) {
    std::vector<int64_t> shape;
    for (const Expr& extent : function[id].info.shape)
      shape.push_back(extent.AsInteger() ? *extent.AsInteger() : extents.at(extent.name()));
    arguments.push_back(CoarseNumbers(function[id].info.dtype, shape, random));
  }
  return MakeTestKernel(function, arguments);
}

GpuSchedule ByRule(const TestKernel& kernel, Precision precision) {
  return Ok(GpuRuleSchedule(kernel.program, {.precision = precision}, GpuTargets().front()));
}

Binding& BindingOfResult(const TestKernel& kernel, GpuSchedule& schedule) {
  schedule.versions.erase(kernel.program.results.front().operation);
  return schedule.bindings[kernel.program.results.front().operation];
}

Result<double> ErrorOf(const TestKernel& kernel, const LoopKernel& loops, double tolerance,
                       Traffic* traffic) {
  std::vector<std::string_view> arguments;
  for (const TensorData& argument : kernel.arguments) arguments.push_back(argument.bytes.view);
  TensorData actual = kernel.expected;
  actual.bytes =
      SharedBytes::Own(GRANARY_TRY(Interpret(loops, arguments, kernel.variables, traffic))[0]);
  return Compare(actual, kernel.expected, tolerance);
}

std::string ExpectComputes(const TestKernel& kernel, const GpuSchedule& schedule,
                           double tolerance) {
  const LoopKernel loops = Ok(BuildLoops(kernel.program, schedule));
  std::string text = Print(loops);
  EXPECT_EQ(Ok(WithContext(text, ParseLoopKernel(text))), loops);
  EXPECT_EQ(MessageOf(ErrorOf(kernel, loops, tolerance)), "(no error)") << text;
  return text;
}

}  // namespace granary
