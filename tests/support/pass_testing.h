// Helpers that test a graph pass as text in, text out.
#pragma once

#include <string>

#include "ir/graph/canonical.h"
#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {

// Parses the nodes of a function, given without the surrounding `func { }`.
inline Function Parse(const std::string& body) {
  return Ok(ParseFunction("func {\n" + body + "\n}"));
}

// Expects `pass` to turn `before` into `after`, where `sources` is prepended to both. The functions
// are compared in canonical order, so only the order of parameters and effects matters.
inline void ExpectRewrite(Function (*pass)(Function), const std::string& sources,
                          const std::string& before, const std::string& after) {
  const Function rewritten = pass(Parse(sources + "\n" + before));
  Ok(Verify(rewritten));
  EXPECT_EQ(Print(InCanonicalOrder(rewritten)),
            Print(InCanonicalOrder(Parse(sources + "\n" + after))));
}

inline void ExpectKept(Function (*pass)(Function), const std::string& sources,
                       const std::string& body) {
  ExpectRewrite(pass, sources, body, body);
}

}  // namespace granary
