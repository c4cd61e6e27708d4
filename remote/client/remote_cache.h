// A server's action cache. The API has no bulk lookup, so lookups go out together.
#pragma once

#include <memory>

#include "cache/cache.h"
#include "remote/action.h"
#include "remote/client/connection.h"

namespace granary {

std::unique_ptr<Cache> MakeRemoteCache(std::shared_ptr<Connection> connection,
                                       const TaskProgram& program, const Platform& platform);

}  // namespace granary
