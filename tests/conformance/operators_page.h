// Generates the manual's page on operators from the importer's table and the conformance counts.
#pragma once

#include <string>
#include <string_view>

#include "tests/conformance/exceptions.h"

namespace granary::conformance {

constexpr std::string_view kOperatorsPagePath = "docs/operators.md";

std::string OperatorsPage(const CaseCounts& counts);

}  // namespace granary::conformance
