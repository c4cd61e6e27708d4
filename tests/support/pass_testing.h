// Tests a pass as text in, text out.
#pragma once

#include <string>

#include "ir/graph/canonical.h"
#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {

using Pass = Function(Function);

inline Function Parse(const std::string& body) {
  return Ok(ParseFunction("func {\n" + body + "\n}"));
}

// `sources` starts both functions. Only the order of their effects counts.
inline void ExpectRewrite(Pass* pass, const std::string& sources, const std::string& before,
                          const std::string& after) {
  const Function rewritten = pass(Parse(sources + "\n" + before));
  Ok(Verify(rewritten));
  EXPECT_EQ(Print(InCanonicalOrder(rewritten)),
            Print(InCanonicalOrder(Parse(sources + "\n" + after))));
}

inline void ExpectKept(Pass* pass, const std::string& sources, const std::string& body) {
  ExpectRewrite(pass, sources, body, body);
}

}  // namespace granary
