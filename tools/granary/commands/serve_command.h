// `granary serve` makes this machine a team's remote cache and executor.
#pragma once

#include "remote/server/server.h"

namespace granary {

// Serves until SIGTERM or SIGINT.
Status RunServe(const ServerOptions& options);

}  // namespace granary
