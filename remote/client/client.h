// A farm as a cache and an executor, with no gRPC in sight. docs/farm.md has the protocol.
//
// Every failure starts with the server's URL. Once a server has been found down or hung, later
// calls fail at once.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "cache/cache.h"
#include "executor/executor.h"
#include "remote/client/options.h"
#include "remote/task_program.h"

namespace granary {

struct RemoteOptions {
  std::string cache_url;  // By default, the executor's.
  std::string executor_url;
  ConnectionOptions connection;
  std::map<std::string, std::string> platform;
  size_t actions_at_once = 64;
};

// Each is null if no URL names it.
struct RemoteClient {
  std::unique_ptr<Cache> cache;  // Writes nothing if the server takes no results from this client.
  std::unique_ptr<Executor> executor;
  std::string invocation;  // What a server knows this process by. Empty if there is none.
  std::function<int64_t()> take_bytes_sent;  // Since it was last called.
};

// Fails on a bad URL, header or PEM file. No server is called until it is needed.
Result<RemoteClient> MakeRemoteClient(const RemoteOptions& options, const TaskProgram& program);

}  // namespace granary
