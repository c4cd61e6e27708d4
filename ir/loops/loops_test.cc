#include "ir/loops/loops.h"

#include <array>

#include "ir/loops/interpreter.h"
#include "ir/loops/text.h"
#include "ir/text/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;
using Examples = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kEveryStatement = R"(kernel(u8 x[4]) (u8 y[4]) {
  global u8 reversed[4]
  parallel t < 2 {
    thread u8 pair[2]
    prefetch x[t + 100]
    vector l < 2 {
      let v = x[l + t * 2]
      pair[l] = v
    }
    unrolled u < 2 {
      reversed[3 - (u + t * 2)] = pair[u]
    }
  }
  for i < 4 {
    registers u8 r[1]
    if less(i, 2) {
      r[0] = reversed[i] - 32_u8
    } else {
      r[0] = reversed[i]
    }
    y[i] = r[0]
  }
}
)";

Result<LoopKernel> WithBody(const std::string& body) {
  return ParseLoopKernel("kernel(u8 x[4]) (u8 y[4]) {" + body + "}");
}

Result<std::vector<std::string>> OnLetters(const LoopKernel& kernel) {
  return Interpret(kernel, std::array<std::string_view, 1>{"abcd"});
}

TEST(LoopText, RoundTripsAndSurvivesMutation) {
  ExpectRobustRoundTrip(kEveryStatement, ParseLoopKernel);
  EXPECT_THAT(MessageOf(WithBody(Repeat("if true {", 100000))), HasSubstr("nested too deeply"));
}

TEST(VerifyLoops, ChecksNamesTypesAndPlaces) {
  for (const auto& [body, message] : Examples{
           {"for i < 2 { for i < 2 {} }", "'i' is defined twice"},
           {"for i < 2 {} y[i] = 0_u8", "i suits no definition"},
           {"for i < 2 { y[i[0]] = 0_u8 }", "i[0] suits no definition"},
           {"y[0] = x", "x suits no definition"},
           {"y[0] = x[0, 0]", "suits no definition"},
           {"y[0] = 1", "1 is not u8"},
           {"if 1 {}", "1 is not bool"},
           {"for i < 2_i32 {}", "is not i64"},
           {"x[0] = 0_u8", "'x' cannot be written"},
           {"global u8 s[-1]", "negative size"},
           {"for i < 2 { parallel j < 2 {} }", "is nested"},
           {"for i < 2 { unrolled j < i {} }", "needs a constant extent"},
           {"for i < 2 { vector j < i {} }", "needs a constant extent"},
           {"vector i < 9223372036854775807 {}", "unrolls to more than"},
           {"unrolled i < 1000 { for j < 2 { vector k < 99 {} } }", "k unrolls to more than"},
           {"vector i < 2 { if true {} }", "more than lets and stores"},
           {"let v = 1", "outermost block"},
           {"thread u8 s[1]", "outermost block"},
           {"for i < 2 { global u8 s[1] }", "outermost block"},
       }) {
    EXPECT_THAT(MessageOf(WithBody(body)), HasSubstr(message)) << body;
  }
}

TEST(Interpret, RunsEveryStatement) {
  EXPECT_THAT(Ok(OnLetters(Ok(ParseLoopKernel(kEveryStatement)))), testing::ElementsAre("DCba"));
}

TEST(Interpret, StopsAtTheFirstFault) {
  for (const auto& [body, message] : Examples{
           {"for i < 1000000000000 { y[i] = 0_u8 }", "y[4] does not exist"},
           {"y[0] = x[-1]", "x[-1] does not exist"},
           {"y[0] = select(true, 0_u8, x[4])", "x[4] does not exist"},
           {"y[0] = y[1]", "y[1] is read before it is written"},
           {"for i < 2 { thread u8 s[2] s[i] = 0_u8 y[i] = s[0] }",
            "s[0] is read before it is written"},
           {"for i < -4 { y[i] = 0_u8 }", "part of y is never written"},
           {"y[0] = div(x[0], 0_u8)", "an integer is divided by zero"},
           {"y[0] = x[checked_index(i64(x[0]), 4)]", "an index is out of range"},
           {"global f64 s[4611686018427387904] s[0] = 0_f64",
            "s is above the limit of 1073741824 bytes"},
       }) {
    EXPECT_EQ(MessageOf(OnLetters(Ok(WithBody(body)))), message) << body;
  }
}

}  // namespace
}  // namespace granary
