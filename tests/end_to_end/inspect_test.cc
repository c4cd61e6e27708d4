// Tests how `granary inspect` and `--trace` show the pipeline's passes.

#include <sstream>
#include <string>
#include <string_view>

#include "compiler/driver/inspect.h"
#include "ir/graph/text.h"
#include "ir/plan/text.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

class InspectTest : public EndToEndTest {
 protected:
  InspectTest() { WriteModel(TransformerLayer()); }

  std::string Output(std::string_view flags, std::string_view target = "x86-64-v3") const {
    return Succeed(Format("granary inspect net.onnx --target {} {}", target, flags));
  }
};

TEST_F(InspectTest, PrintsTheIrAfterEveryPass) {
  for (const std::string_view target : {"x86-64-v3", "cuda:sm_80"}) {
    for (const std::string_view pass : InspectablePasses()) {
      EXPECT_THAT(Output(Format("--after {}", pass), target),
                  HasSubstr(pass == "plan-model" ? "plan {" : "func {"))
          << pass << " for " << target;
    }
  }
}

TEST_F(InspectTest, ShowsWhatAPassChanged) {
  EXPECT_THAT(Output("--after recognize-norms"),
              AllOf(HasSubstr("= erf"), Not(HasSubstr("= gelu"))));
  EXPECT_THAT(Output("--after recognize-gelu"),
              AllOf(Not(HasSubstr("= erf")), HasSubstr("= gelu")));
  EXPECT_THAT(Output("--after lift-weights"),
              AllOf(HasSubstr("// stored in the weights file"), Not(HasSubstr("= call"))));
  EXPECT_THAT(Output("--after split-regions"), HasSubstr("name=\"cpu\""));
  Ok(ParseFunction(Output("--after import")));
}

TEST_F(InspectTest, APassForAnotherTargetChangesNothing) {
  EXPECT_EQ(Output("--after keep-roundings"), Output("--after recognize-attention"));
  EXPECT_EQ(Output("--after use-winograd", "cuda:sm_80"), Output("--stage graph", "cuda:sm_80"));
}

TEST_F(InspectTest, PrintsAPlanThatParses) {
  const std::string text = Output("--stage plan", "native");
  EXPECT_EQ(text, Output("--after plan-model", "native"));
  EXPECT_EQ(std::ssize(Ok(ParsePlan(text)).Calls()), Compile().total);
}

// These are for other targets than x86, or for another precision.
bool IsSkippedByDefault(std::string_view pass) {
  return pass == "keep-roundings" || pass == "narrow-contractions" ||
         pass == "decode-weights-in-kernels" || pass == "multiply-like-bytes" ||
         pass.starts_with("round-weights");
}

TEST_F(InspectTest, ListsThePassesInOrderWithTheirTimesAndSizes) {
  std::istringstream lines(Output("--passes"));
  std::string line;
  for (const std::string_view pass : InspectablePasses()) {
    ASSERT_TRUE(std::getline(lines, line));
    const bool is_skipped = IsSkippedByDefault(pass);
    EXPECT_THAT(line, MatchesRegex(Format("{} +{} +[1-9][0-9]* {}", pass,
                                          is_skipped ? "skipped" : "[0-9.]+ ms",
                                          pass == "plan-model" ? "steps" : "nodes")));
  }
  EXPECT_FALSE(std::getline(lines, line));
}

TEST_F(InspectTest, TheHelpAndTheMessageForAnUnknownPassListThePasses) {
  const std::string help = Output("--help");
  const Ended unknown = Shell("granary inspect net.onnx --after unroll");
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("unroll"));
  for (const std::string_view pass : InspectablePasses()) {
    EXPECT_THAT(help, HasSubstr(std::string(pass)));
    EXPECT_THAT(unknown.err, HasSubstr(std::string(pass)));
  }
}

TEST_F(InspectTest, NeedsExactlyOneThingToPrint) {
  for (const std::string_view flags :
       {"", "--stage graph --after import", "--stage plan --passes", "--after import --passes"}) {
    const Ended ended = Shell(Format("granary inspect net.onnx {}", flags));
    EXPECT_EQ(ended.status, 2) << flags;
    EXPECT_THAT(ended.err, HasSubstr(flags.empty() ? "--stage, --after or --passes" : "excludes"));
  }
}

TEST_F(InspectTest, ATraceHasASpanForEachPassThatRan) {
  const std::string trace = Compile("--trace out/trace.json").files.at("trace.json");
  for (const std::string_view pass : InspectablePasses()) {
    const bool is_skipped = IsSkippedByDefault(pass);
    EXPECT_NE(trace.contains(Format("\"{}\"", pass)), is_skipped) << pass;
  }
}

}  // namespace
}  // namespace granary
