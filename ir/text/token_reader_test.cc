#include "ir/text/token_reader.h"

#include "support/testing.h"

namespace granary {
namespace {

TEST(TokenReader, SplitsTokensAndSkipsComments) {
  TokenReader reader("%a.b=1e-3_f32 // gone\n e-1 \"x y\"");
  std::vector<std::string_view> tokens;
  while (!reader.Peek().empty()) tokens.push_back(reader.Take());
  EXPECT_THAT(tokens, testing::ElementsAre("%a.b", "=", "1e-3_f32", "e", "-", "1", "\"x y\""));
}

TEST(TokenReader, ReadsIntegersUpToTheirLimits) {
  EXPECT_EQ(Ok(TokenReader("-9223372036854775808").Integer()), INT64_MIN);
  for (const char* text : {"9223372036854775808", "1x", "-", "--1", ""}) {
    EXPECT_FALSE(TokenReader(text).Integer()) << text;
  }
}

TEST(TokenReader, ErrorsGiveTheLine) {
  TokenReader reader("[1,\n2\n3]");
  EXPECT_EQ(MessageOf(reader.List("[", "]", [&] { return reader.Integer(); })),
            "line 3: expected ',', not '3'");
  EXPECT_EQ(MessageOf(TokenReader("").Word()), "line 1: expected a name before the end");
}

TEST(Quote, KeepsEveryByte) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(Ok(TokenReader(Quote(bytes)).Quoted()), bytes);
  for (const char* text : {R"(")", R"("open)", R"("\")", R"("\4")", R"("\zz")"}) {
    EXPECT_FALSE(TokenReader(text).Quoted()) << text;
  }
}

}  // namespace
}  // namespace granary
