#pragma once

#include "executor/executor.h"
#include "remote/api/bots.pb.h"
#include "remote/client/cas.h"
#include "remote/task_program.h"

namespace granary {

namespace bots = google::devtools::remoteworkers::v1test2;

// Fetches the request of the lease's action, runs it and uploads what it wrote. Returns the lease,
// completed. Only the request is ever read, so an action that is no task of `program` is refused.
// The status is UNAVAILABLE if the storage failed, which has the server queue the action again.
bots::Lease RunLease(const bots::Lease& lease, const TaskProgram& program, const Cas& cas,
                     Executor& executor);

}  // namespace granary
