#pragma once

#include "remote/server/server.h"

namespace granary {

// Serves until SIGTERM or SIGINT.
Status RunServe(const ServerOptions& options);

}  // namespace granary
