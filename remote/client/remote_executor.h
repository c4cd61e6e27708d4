// A server's execution service. While it runs, SIGINT and SIGTERM cancel the actions under way
// before they end the process.
#pragma once

#include <memory>

#include "remote/client/client.h"
#include "remote/client/connection.h"

namespace granary {

std::unique_ptr<Executor> MakeRemoteExecutor(std::shared_ptr<Connection> connection,
                                             const TaskProgram& program,
                                             const RemoteOptions& options);

}  // namespace granary
