// The manual's page on operators, made from the importer's table and the conformance counts.
#pragma once

#include <string>
#include <string_view>

#include "tests/conformance/exceptions.h"

namespace granary::conformance {

constexpr std::string_view kOperatorsPagePath = "docs/operators.md";

std::string OperatorsPage(const Counts& counts);

}  // namespace granary::conformance
