// A test that applies to the parser of every IR: printing and parsing are inverses, and damaged
// text is refused without a crash.
#pragma once

#include <array>
#include <random>
#include <string>
#include <string_view>

#include "support/testing.h"

namespace granary {

// Cuts, repeats or replaces a few pieces of `text`.
inline std::string Mutate(std::string text, std::mt19937& random) {
  constexpr auto kPieces = std::to_array<std::string_view>({
      "0",
      "1",
      "2",
      "7",
      "-",
      "-1",
      "4294967296",
      "9223372036854775807",
      "-9223372036854775808",
      "n",
      "i64",
      "bool",
      " + ",
      " * ",
      ",",
      "(",
      ")",
      "[",
      "]",
      "{",
      "}",
      "\"",
      "\\",
      "\xff",
  });
  for (size_t edits = 1 + (random() % 2); edits > 0 && !text.empty(); --edits) {
    const size_t at = random() % text.size();
    const size_t length = 1 + (random() % 12);
    const std::string_view piece = kPieces[random() % kPieces.size()];
    switch (random() % 4) {
      case 0:
        text.erase(at, length);
        break;
      case 1:
        text.insert(at, text.substr(random() % text.size(), length));
        break;
      case 2:
        text.insert(at, piece);
        break;
      default:  // A piece that replaces a digit usually parses, and so reaches the verifier.
        text.replace(std::min(text.find_first_of("0123456789", at), text.size()), 1, piece);
    }
  }
  return text;
}

// Expects that `text`, which must be Print's own output, survives a round trip through `parse`, and
// that each of many random mutations of it is either refused or survives one too.
void ExpectRobustRoundTrip(const std::string& text, auto parse) {
  EXPECT_EQ(Print(Ok(parse(text))), text);
  constexpr int kMutations = 2000;
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < kMutations; ++i) {
    const auto parsed = parse(Mutate(text, random));
    if (!parsed) {
      ++refused;
      continue;
    }
    const std::string printed = Print(*parsed);
    ASSERT_EQ(Print(Ok(WithContext(printed, parse(printed)))), printed);
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kMutations);
}

}  // namespace granary
