// The committed list of the operator cases that do not pass as they are.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "tests/conformance/node_case.h"

namespace granary::conformance {

constexpr std::string_view kExceptionsPath = "tests/conformance/exceptions.txt";
constexpr std::string_view kRegenerate = "tools/bazel run //tests/conformance:regenerate";

// "refused: CAUSE", "erratum: FAULT", "needs --bind: INPUTS", or nothing.
std::string ExceptionOf(const NodeCase& node_case);

// By the name of the case.
using Exceptions = std::map<std::string, std::string>;

Exceptions ParseExceptions(std::string_view text);
std::string Print(const Exceptions& exceptions);

// The first four leave out the converted cases.
struct Counts {
  size_t all = 0;
  size_t as_they_are = 0;
  size_t with_binding = 0;  // Those that pass as they are included.
  size_t refused = 0;
  size_t converted = 0;  // Those of them that pass.
};

Counts CountCases(const Exceptions& exceptions);

}  // namespace granary::conformance
