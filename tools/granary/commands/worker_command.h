// `granary worker` makes this machine a worker of a BuildGrid cluster.
#pragma once

#include "remote/worker/worker.h"

namespace granary {

// Runs a cluster's tasks until SIGTERM or SIGINT, and then finishes those under way. A second
// signal ends it at once.
Status RunWorker(const WorkerOptions& options);

}  // namespace granary
