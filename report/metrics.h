// Writes a server's /metrics page, from its live counters rather than from the build log.
#pragma once

#include <string>

#include "remote/server/activity.h"

namespace granary {

// Returns the counters in Prometheus's text format.
std::string Metrics(const ServerActivity& activity);

}  // namespace granary
