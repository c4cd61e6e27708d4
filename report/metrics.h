#pragma once

#include <string>

#include "remote/server/activity.h"

namespace granary {

// In Prometheus's text format.
std::string Metrics(const ServerActivity& activity);

}  // namespace granary
