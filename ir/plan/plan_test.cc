#include "ir/plan/plan.h"

#include <string>
#include <utility>
#include <vector>

#include "ir/plan/text.h"
#include "ir/text/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Examples = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kEveryStep = R"text(plan {
  input "x" f32[n, 8]
  input "flag" bool[]
  output "y" f32[m, 8]
  state "past" f32[p, 8] from [0, 8] grows_to "present" f32[p + 1, 8]
  state "h" f32[b] from [n] becomes "next_h" f32[n]
  memory arena_bytes=192 weights_bytes=256 derived_bytes=64 block_count=2 device_arena_bytes=64 device_block_count=1
  extern "scale" (f32 rank 2, f32 rank 0, f32 rank 2) inputs=1 attributes=["factor"]
  extern "tick" () inputs=0
  setup {
    call 0 (weights+128, derived+0) "node 'fold' (Mul)"
  }
  run {
    require [less(0, n), less_equal(n * 8, 4096)] "check"
    reserve (block[1]) [n * 32]
    call_extern 0 (input[0], weights+64, block[1]) [n, 8, n, 8] "custom"
    if (input[1]) "branch" {
      call 2 (block[1], derived+0, arena+64) [n] "then"
    } else {
    }
    extend (next_state[0]) [p * 32 + 32]
    journal (next_state[1], arena+0) [b * 4, 1, 4]
    copy (state[1], next_state[1]) [n * 4, 0]
    bind (arena+64) [k] "count"
    scan (arena+0) [loop.0, k] "outer" {
      while (arena+64, arena+128) [m] "inner" {
        grow (output[0]) [m * 32 + 32]
        copy (block[1], output[0]) [32, m * 32]
        call 1 (device_arena+0, device_block[0])
      }
    }
  }
}
)text";

Result<Plan> WithSteps(const std::string& steps) {
  return ParsePlan(R"(plan { input "x" i64[] output "y" u8[n] memory arena_bytes=128 block_count=1
                             extern "f" (u8 rank 1) inputs=1 run {)" +
                   steps + "}}");
}

TEST(InputVariables, DecideWhatIsAssignedOnceFromThem) {
  const InputVariables variables(Ok(ParsePlan(R"(plan {
    input "x" f32[n] input "flag" bool[] memory arena_bytes=64 run {
      assign [twice, n * 2] assign [more, twice + 1]
      bind (arena+0) [data] assign [after_data, data + n]
      assign [carried, n] scan (arena+0) [loop.0, n] { assign [carried, carried + 1] }
      if (input[1]) { assign [chosen, n] } else { assign [chosen, twice] }
    }})")));
  const auto decides = [&](const char* name) {
    return variables.Decide(Shape{Expr::Variable(name)});
  };
  EXPECT_THAT(variables.names(), ElementsAre("n"));
  for (const char* name : {"n", "twice", "more"}) EXPECT_TRUE(decides(name)) << name;
  for (const char* name : {"data", "after_data", "carried", "loop.0", "chosen"})
    EXPECT_FALSE(decides(name)) << name;
}

TEST(PlanText, RoundTripsAndSurvivesMutation) {
  ExpectRobustRoundTrip(kEveryStep, ParsePlan);
  EXPECT_EQ(Print(Ok(ParsePlan(Print(Plan{})))), "plan {\n}\n");
  EXPECT_THAT(MessageOf(WithSteps(Repeat("if (input[0]) {", 100000))),
              HasSubstr("nested too deeply"));
}

TEST(PlanText, FillsInEachField) {
  const Plan plan = Ok(ParsePlan(kEveryStep));
  EXPECT_THAT((std::vector{plan.arena_bytes, plan.weights_bytes, plan.derived_bytes,
                           plan.block_count, plan.device_arena_bytes, plan.device_block_count}),
              ElementsAre(192, 256, 64, 2, 64, 1));
  std::vector<size_t> kernels;
  for (const Plan::Step* call : plan.Calls()) kernels.push_back(call->kernel);
  EXPECT_THAT(kernels, ElementsAre(0, 2, 1));
  EXPECT_EQ(plan.Calls()[1]->arguments,
            (std::vector<Plan::Location>{
                {Plan::Space::kBlock, 1}, {Plan::Space::kDerived, 0}, {Plan::Space::kArena, 64}}));
}

TEST(PlanText, NamesAndOriginsMayBeAnyBytes) {
  std::string name = "\" } // ";
  for (int byte = 0; byte < 256; ++byte) name += static_cast<char>(byte);
  const Plan plan = Ok(ParsePlan(Print(Plan{.inputs = {{name, DType::kF32}},
                                            .steps = {{Plan::Action::kCall, {}, {}, name}},
                                            .externs = {{name, {{DType::kF32, 0}}, 0, {name}}}})));
  EXPECT_EQ(plan.inputs.at(0).name, name);
  EXPECT_EQ(plan.steps.at(0).origin, name);
  EXPECT_EQ(plan.externs.at(0).symbol, name);
  EXPECT_THAT(plan.externs.at(0).attribute_names, ElementsAre(name));
}

// The importer allows about this many nodes. Anything quadratic would time the test out.
TEST(PlanText, HandlesHalfAMillionSteps) {
  constexpr size_t kSteps = 500'000;
  Plan plan = Ok(WithSteps(R"(call 0 (input[0], arena+64) [n] "node")"));
  plan.steps.resize(kSteps, Plan::Step(plan.steps.front()));
  EXPECT_EQ(Ok(ParsePlan(Print(plan))).steps.size(), kSteps);
}

TEST(VerifyPlan, ChecksStepsAndTheirArguments) {
  for (const auto& [steps, message] : Examples{
           {R"(call 0 "a" {})", "a: the step is malformed"},
           {"call 0 [true]", "malformed"},
           {"call -1", "not negative"},
           {"require [n]", "malformed"},
           {"bind (input[0]) [n + 1]", "malformed"},
           {"reserve (arena+0) [8]", "malformed"},
           {"copy (input[0], arena+0) [8]", "malformed"},
           {"if (input[0]) {}", "malformed"},
           {"scan (arena+0) [1, 2] {}", "malformed"},
           {"while (arena+0) [i] {}", "malformed"},
           {"call_extern 0 (output[0]) [n, n]", "malformed"},
           {"call_extern 1 (output[0]) [n]", "malformed"},
           {"launch", "malformed"},
           {R"(call 0 (input[1]) "b")", "b: no argument can lie at position 1"},
           {"call 0 (output[-1])", "position -1"},
           {"call 0 (arena+4)", "position 4"},
           {"call 0 (arena+192)", "position 192"},
           {"call 0 (device_block[0])", "position 0"},
           {"if (input[0]) {} else { call 0 (block[1]) }", "position 1"},
           {"call 0 (arena+128)", "(no error)"},
       }) {
    EXPECT_THAT(MessageOf(WithSteps(steps)), HasSubstr(message)) << steps;
  }
}

TEST(VerifyPlan, ChecksPortsSizesExternsAndTheSetup) {
  for (const auto& [contents, message] : Examples{
           {R"(input "x" u8[n + 1])", "neither a number nor a variable"},
           {R"(output "y" u8[true])", "not all i64"},
           {R"(output "y" u8[-1])", "'y' has shape [-1]"},
           {R"(output "y" f32[4294967296, 0, 4294967296])", "is not within 0 to"},
           {"memory arena_bytes=-64", "the arena needs -64 bytes"},
           {"memory weights_bytes=9223372036854775807", "the limit is"},
           {R"(extern "f" (u8 rank -1) inputs=0)", "rank -1"},
           {R"(extern "f" (u8 rank 0) inputs=1 attributes=["a"])", "more inputs and attributes"},
           {"memory arena_bytes=64 setup { call 0 (arena+0) }", "no argument can lie"},
       }) {
    EXPECT_THAT(MessageOf(ParsePlan("plan {" + contents + "}")), HasSubstr(message)) << contents;
  }
}

}  // namespace
}  // namespace granary
