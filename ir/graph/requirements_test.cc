#include "ir/graph/requirements.h"

#include "ir/expr/text.h"
#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;
using testing::Not;

Result<Function> WithInput(std::string_view rest) {
  return ParseFunction(
      Format("func {{ %x = parameter {{dtype=f32, shape=[n, 6]}} {} return %x }}", rest));
}

std::string RequirementsOf(std::string_view node) {
  const Function function = Ok(WithInput(Format("%y = {}", node)));
  return Print(Requirements(function, function.nodes.back()));
}

TEST(Requirements, HoldWhatSymbolicExtentsLeaveOpen) {
  EXPECT_THAT(RequirementsOf("reshape %x {shape=[n, 5]}"), HasSubstr("equal(n * 6, n * 5)"));
  EXPECT_THAT(RequirementsOf("reshape %x {shape=[2, n, 3]}"), Not(HasSubstr("[equal(")));
  EXPECT_THAT(RequirementsOf("broadcast %x {shape=[m, 6]}"),
              HasSubstr("or(equal(n, m), equal(n, 1))"));
  EXPECT_THAT(RequirementsOf("slice %x {starts=[2, 0], steps=[1, 1], shape=[1, 6]}"),
              HasSubstr("less(2, n)"));
  EXPECT_THAT(RequirementsOf("iota {shape=[n - 1]}"), HasSubstr("less_equal(0, n - 1)"));
  EXPECT_THAT(RequirementsOf("iota {shape=[n * n]}"), HasSubstr(std::to_string(kMaxElements)));
  EXPECT_EQ(RequirementsOf("iota {shape=[4]}"), "[]");
}

TEST(Effects, StackAScansResults) {
  const Function function = Ok(WithInput(R"(%y = scan %x {shape=[m], index=1} func {
    %i = parameter {dtype=i64}
    %state = parameter {dtype=f32, shape=[n, 6]}
    return %state, %state, %i
  })"));
  EXPECT_EQ(Print(function.nodes.back().info), "(f32[n, 6], f32[m, n, 6], i64[m])");
  EXPECT_EQ(Print(Ok(ParseFunction(Print(function)))), Print(function));
}

TEST(Effects, RefuseBodiesThatDoNotSuit) {
  const std::string counter = "func { %i = parameter {dtype=i64} ";
  for (const auto& [rest, message] : std::vector<std::pair<std::string, std::string>>{
           {"%y = if %x", "needs 2 bodies"},
           {"%y = bind %x {shape=[m]}", "bind does not take"},
           {"%c = constant bool[] [true] %y = if %c func { %a = iota {shape=[1]} return %a } "
            "func { %a = iota {shape=[2]} return %a }",
            "one branch gives"},
           {"%y = scan %x {shape=[3]} " + counter + "return %i }", "do not suit"},
           {"%y = scan {shape=[3]} " + counter +
                "%b = bind %i {shape=[m]} %a = iota {shape=[m]} return %a }",
            "may differ between iterations"},
       }) {
    EXPECT_THAT(MessageOf(WithInput(rest)), HasSubstr(message)) << rest;
  }
}

}  // namespace
}  // namespace granary
