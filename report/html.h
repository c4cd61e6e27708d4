#pragma once

#include <string>

#include "report/summary.h"

namespace granary {

// One page that needs no other file and runs no script.
std::string HtmlReport(const CacheSummary& summary);

}  // namespace granary
