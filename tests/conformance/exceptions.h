// Reads and writes exceptions.txt, the list of the operator cases that do not pass as they are.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "tests/conformance/node_case.h"

namespace granary::conformance {

constexpr std::string_view kExceptionsPath = "tests/conformance/exceptions.txt";
constexpr std::string_view kRegenerate = "tools/bazel run //tests/conformance:regenerate";

// Returns the case's entry in the list: "refused: CAUSE", "erratum: FAULT", "random: ..." or
// "needs --bind: INPUTS". It is empty for a case that passes as it is.
std::string ExceptionOf(const NodeCase& node_case);

// Maps the name of a case to its entry.
using Exceptions = std::map<std::string, std::string>;

Exceptions ParseExceptions(std::string_view text);
std::string Print(const Exceptions& exceptions);

// These count the cases whose ports are all tensors.
struct CaseCounts {
  size_t all = 0;
  size_t as_they_are = 0;
  size_t with_binding = 0;  // This includes the cases that pass as they are.
  size_t refused = 0;
  size_t errata = 0;
  size_t random = 0;
};

CaseCounts CountCases(const Exceptions& exceptions);

}  // namespace granary::conformance
