#include "compiler/passes/tabulate_bytes.h"

#include <algorithm>
#include <string>

#include "tests/support/pass_testing.h"

namespace granary {
namespace {

const std::string kSources = R"(
    %x = parameter {dtype=u8, shape=[n, 8]}
    %one = weight f32[]
    %many = weight f32[8]
    %real = cast %x {dtype=f32})";

TEST(TabulateBytes, LeavesOnlyALookupForTheRun) {
  const Function function = TabulateBytes(Parse(kSources + R"(
      %scaled = mul %real, %one  %t = tanh %scaled  %y = cast %t {dtype=i8}  return %y)"));
  EXPECT_EQ(function[function.results[0]].op, Op::kGather);
  EXPECT_EQ(std::ranges::find(function.nodes, Op::kTanh, &Node::op)->info.shape, Shape{256});
}

TEST(TabulateBytes, KeepsWhatIsCheapOrVariesByPosition) {
  ExpectKept(TabulateBytes, kSources, "%s = mul %real, %one  %y = cast %s {dtype=u8}  return %y");
  ExpectKept(TabulateBytes, kSources,
             "%s = mul %real, %many  %t = tanh %s  %y = cast %t {dtype=u8}  return %y");
}

}  // namespace
}  // namespace granary
