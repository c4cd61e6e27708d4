#include "support/printable.h"

#include "support/testing.h"

namespace granary {
namespace {

TEST(Printable, EscapesControlCharactersAndKeepsValidUtf8) {
  EXPECT_EQ(Printable(std::string_view("a\n\t\0\x7f", 5)), R"(a\n\x09\x00\x7f)");
  constexpr std::string_view kEdges = "\u00A0\u07FF\u0800\uD7FF\uE000\U00010000\U0010FFFF";
  EXPECT_EQ(Printable(kEdges), kEdges);
}

TEST(Printable, ReplacesEachInvalidSequence) {
  const auto replaced = [](int count) { return Repeat("\uFFFD", count); };
  EXPECT_EQ(Printable("\x80\xFF"), replaced(2));
  EXPECT_EQ(Printable("\xF0\x9F\x98"), replaced(1)) << "cut short by the end";
  EXPECT_EQ(Printable("\xE2\x82z"), replaced(1) + "z") << "cut short by another character";
  EXPECT_EQ(Printable("\xC0\x80\xE0\x9F\xBF"), replaced(5)) << "overlong";
  EXPECT_EQ(Printable("\xED\xA0\x80"), replaced(3)) << "a surrogate";
  EXPECT_EQ(Printable("\xF4\x90\x80\x80"), replaced(4)) << "past U+10FFFF";
}

}  // namespace
}  // namespace granary
