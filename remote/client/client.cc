#include "remote/client/client.h"

#include "remote/client/remote_cache.h"
#include "remote/client/remote_executor.h"

namespace granary {

Result<RemoteClient> MakeRemoteClient(const RemoteOptions& options, const TaskProgram& program) {
  RemoteClient client;
  std::vector<std::shared_ptr<Connection>> connections;
  if (!options.executor_url.empty()) {
    connections.push_back(GRANARY_TRY(Connection::Open(options.executor_url, options.connection)));
    client.executor = MakeRemoteExecutor(connections.back(), program, options);
  }
  if (!options.cache_url.empty() && options.cache_url != options.executor_url)
    connections.push_back(GRANARY_TRY(Connection::Open(options.cache_url, options.connection)));
  if (!connections.empty()) {
    client.cache = MakeRemoteCache(connections.back(), program, options.platform);
    client.invocation = InvocationId();
  }
  client.take_bytes_sent = [connections] {
    int64_t bytes = 0;
    for (const auto& connection : connections) bytes += connection->bytes_sent().exchange(0);
    return bytes;
  };
  return client;
}

}  // namespace granary
