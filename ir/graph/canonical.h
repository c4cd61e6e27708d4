// The canonical form of a function keeps its structure and drops its names, its node order and its
// weights' values. Kernels' cache keys and tuning records are made from it, so changing the
// encoding invalidates both.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Returns `function` without dead nodes, in an order that depends only on its structure: first the
// parameters in their old order, then a depth-first walk from each effect and each result.
Function InCanonicalOrder(const Function& function);

// Returns the function's text in canonical order, without origins, and with its symbolic variables
// numbered in order of first use. Functions with equal encodings have the same structure, and
// ParseFunction can read the text. `function` is a kernel, and must have no control flow.
std::string CanonicalEncoding(const Function& function);

// Returns the names of the variables that the encoding calls s0, s1 and so on. A kernel takes their
// values in this order.
std::vector<std::string> CanonicalVariables(const Function& function);
// Returns the variable s0, s1 or so on.
Expr NumberedVariable(size_t number);
// Returns the bindings that rename variables[i] to the i-th numbered variable.
Bindings ToNumbered(const std::vector<std::string>& variables);

// Returns the bindings that replace the i-th numbered variable with values[i].
Bindings FromNumbered(const auto& values) {
  Bindings bindings;
  for (const auto& value : values)
    bindings.emplace(NumberedVariable(bindings.size()).name(), value);
  return bindings;
}

// The XXH3-128 hash of a canonical encoding. It is fast but not cryptographic, so equal hashes do
// not prove equal structure.
struct StructuralHash {
  uint64_t high;
  uint64_t low;

  static StructuralHash Of(std::string_view canonical_encoding);
  std::string Hex() const;
  auto operator<=>(const StructuralHash&) const = default;
};

}  // namespace granary
