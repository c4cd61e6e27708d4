// The structure of a function, with everything else taken away. This is what keys are made of.
#pragma once

#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Drops what no result or effect needs and puts the rest in an order that depends only on the
// structure: the parameters, as they were, then depth first from each effect and each result.
Function InCanonicalOrder(const Function& function);

// Text that ParseFunction reads: in canonical order, without origins, and with symbolic variables
// numbered in order of first use. Two functions have the same structure if these are equal.
// It is for kernels, so the function must hold no control flow.
std::string CanonicalEncoding(const Function& function);

// The variables that the encoding calls s0, s1 and so on. A kernel takes their values in this
// order.
std::vector<std::string> CanonicalVariables(const Function& function);
Expr NumberedVariable(size_t number);
// From each of `variables` to the numbered one in its place.
Bindings ToNumbered(const std::vector<std::string>& variables);

// From each numbered variable to the value in its place.
Bindings FromNumbered(const std::ranges::range auto& values) {
  Bindings bindings;
  for (const auto& value : values)
    bindings.emplace(NumberedVariable(bindings.size()).name(), value);
  return bindings;
}

// XXH3-128 of a canonical encoding. Quick, but not proof of equality.
struct StructuralHash {
  uint64_t high;
  uint64_t low;

  static StructuralHash Of(std::string_view canonical_encoding);
  std::string Hex() const;
  auto operator<=>(const StructuralHash&) const = default;
};

}  // namespace granary
