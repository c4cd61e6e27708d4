// Presents a server's execution service as a BundleExecutor.
#pragma once

#include <memory>

#include "executor/bundle.h"
#include "remote/client/connection.h"
#include "remote/protocol.h"
#include "remote/task_program.h"

namespace granary {

// `single` is the cargo of an action with one request.
std::unique_ptr<BundleExecutor> MakeRemoteExecutor(std::shared_ptr<Connection> connection,
                                                   const TaskProgram& program,
                                                   const Platform& platform, Cargo single);

}  // namespace granary
