#include "ir/tensor/program.h"

#include "ir/expr/text.h"
#include "ir/tensor/text.h"
#include "ir/text/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

constexpr const char* kLayer = R"(symbolic [n]
f32 a[i0 < n, i1 < 8]
f32 b[i0 < 8, i1 < 2]
f32 product[i0 < n, i1 < 2] = reduce add[k0 < 8] a[i0, k0] * b[k0, i1]
bool positive[i0 < n * 2] = less(0_f32, product[floor_div(i0, 2), floor_mod(i0, 2)])
f32 mean[i0 < n, i1 < 2] = reduce softmax[k0 < 8](a[i0, k0]) end(i0 + 1) sink(a[i0, 0]) zeroes_nan of b[k0, i1]
f32 first[i0 < 2] = {
  for c < 2 {
    first[c] = b[c]
  }
}
return [positive, product, first]
)";

TEST(ProgramText, RoundTripsAndSurvivesMutation) { ExpectRobustRoundTrip(kLayer, ParseProgram); }

TEST(VerifyProgram, ChecksNamesTypesAndRanks) {
  for (const auto& [rest, message] : std::vector<std::pair<std::string, std::string>>{
           {"f32 a[] return []", "'a' is defined twice"},
           {"f32 b[i < 2, i < 2] = a[i] return [b]", "'i' is defined twice"},
           {"f32 b[i < 4] = a[j] return [b]", "'j' is not defined"},
           {"f32 b[i < m] = a[i] return [b]", "'m' is not defined"},
           {"f32 b[i < 4, j < i] = a[i] return [b]", "'i' is not defined"},
           {"f32 b[i < -1] return []", "-1 is no extent"},
           {"f32 b[i < 2 - 3] return []", "2 - 3 is no extent"},
           {"f32 b[i < 4294967296, j < 4294967296] return []", "above the limit"},
           {"f32 b[] = reduce add[k < 9223372036854775807] a[0] return [b]", "above the limit"},
           {"f32 b[a < 4] = a return [b]", "'a' is not i64"},
           {"f32 b[i < 4] = a[i, i] return [b]", "suits no earlier operation"},
           {"i32 b[i < 4] = a[i] return [b]", "the body is not i32"},
           {"f32 b[] = reduce sub[k < 4] a[k] return [b]", "cannot reduce f32 with sub"},
           {"bool b[] = reduce add[k < 4] true return [b]", "cannot reduce bool with add"},
           {"f32 b[i < 4] = { a[0] = b[0] } return [b]", "'a' cannot be written"},
           {"f32 b[] = reduce softmax[k < 4](a[k]) of a[k] return [b]", "need columns"},
           {"f32 b[i < 4] = reduce softmax[k < 4](a[i]) of a[k] return [b]", "mentions the column"},
           {"f32 b[i < 4] = reduce softmax[k < 4](a[k]) end(k) of a[k] return [b]",
            "mentions the key"},
           {"f32 b[i < 4] = reduce softmax[k < 4](k) of a[k] return [b]", "k is not f32"},
           {"f32 b[i < 4] = reduce softmax[k < 4](a[j]) of a[k] return [b]", "'j' is not defined"},
           {"return [a]", "a compute of its own"},
           {"f32 b[] = a[0] return [b, b]", "a compute of its own"},
       }) {
    EXPECT_THAT(MessageOf(ParseProgram("f32 a[i < 4] " + rest)), HasSubstr(message)) << rest;
  }
}

TEST(VerifyProgram, RefusesAChainThatIsTooLongToInline) {
  std::string text = "f32 t0[]";
  for (int i = 0; i < 1000; ++i) text += Format(" f32 t{}[] = t{}[]", i + 1, i);
  EXPECT_THAT(MessageOf(ParseProgram(text + " return []")), HasSubstr("too long a chain"));
}

TEST(VerifyProgram, ChecksWhatTextCannotSay) {
  TensorProgram program = Ok(ParseProgram(kLayer));
  program.results = {{9}};
  EXPECT_THAT(MessageOf(Verify(program)), HasSubstr("a compute of its own"));
  std::swap(program.operations[1], program.operations[2]);
  EXPECT_THAT(MessageOf(Verify(program)), HasSubstr("suits no earlier operation"));
}

TEST(VerifyProgram, TakesAnExtentThatNoPlaceholderHas) {
  EXPECT_TRUE(ParseProgram("symbolic [n]  i64 count[i < n] = i  return [count]"));
  EXPECT_THAT(MessageOf(ParseProgram("symbolic [n, n] return []")), HasSubstr("twice"));
}

TEST(Identity, IsTheTypesExtreme) {
  EXPECT_EQ(Print(Identity(ExprKind::kMax, DType::kF32)), "-inf_f32");
  EXPECT_EQ(Print(Identity(ExprKind::kMax, DType::kI8)), "-128_i8");
  EXPECT_EQ(Print(Identity(ExprKind::kMax, DType::kBool)), "false");
  EXPECT_EQ(Print(Identity(ExprKind::kMin, DType::kU64)), "18446744073709551615_u64");
}

}  // namespace
}  // namespace granary
