#include "remote/client/client.h"

#include "remote/client/remote_cache.h"
#include "remote/client/remote_executor.h"

namespace granary {

Result<RemoteClient> MakeRemoteClient(const RemoteOptions& options, const TaskProgram& program) {
  RemoteClient client;
  std::shared_ptr<Connection> connection;
  if (!options.executor_url.empty()) {
    connection = GRANARY_TRY(Connection::Open(options.executor_url, options.connection));
    client.executor = MakeRemoteExecutor(connection, program, options);
  }
  if (!options.cache_url.empty() && options.cache_url != options.executor_url) {
    connection = GRANARY_TRY(Connection::Open(options.cache_url, options.connection));
  }
  if (connection) client.cache = MakeRemoteCache(connection, program.digest, options.platform);
  return client;
}

}  // namespace granary
