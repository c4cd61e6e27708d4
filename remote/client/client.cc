#include "remote/client/client.h"

#include <vector>

#include "remote/client/action_cache.h"
#include "remote/client/build_sender.h"
#include "remote/client/connection.h"
#include "remote/client/http_cache.h"
#include "remote/client/remote_executor.h"
#include "remote/client/server_log.h"
#include "remote/client/url.h"

namespace granary {
namespace {

bool SpeaksHttp(std::string_view url) { return IsHttpUrl(url) || IsBucketUrl(url); }

bool SpeaksGrpc(std::string_view url) {
  return url.starts_with("grpc://") || url.starts_with("grpcs://") || url.starts_with("unix:");
}

// `servers` has the cache's connection first, if it speaks gRPC.
void ConnectBuildLogs(std::vector<std::shared_ptr<Connection>> servers,
                      const RemoteOptions& options, RemoteClient& client) {
  if (servers.size() == 2 && servers[0]->url() == servers[1]->url()) servers.pop_back();
  std::vector<std::shared_ptr<BuildSender>> senders;
  if (options.connection.sends_builds) {
    for (const auto& server : servers)
      senders.push_back(std::make_shared<BuildSender>(server, options.store));
  }
  client.send_build = [senders](const BuildRecord& build, bool is_logged) {
    for (const auto& sender : senders) sender->Add(build, is_logged);
  };
  client.read_builds_like = std::bind_front(ReadBuildsLike, servers);
}

}  // namespace

Result<RemoteClient> MakeRemoteClient(const RemoteOptions& options, const TaskProgram& program) {
  if (SpeaksHttp(options.executor_url)) {
    return Fail(
        "--remote-executor needs grpc:// or grpcs://; an HTTP server or a bucket can only be a "
        "--remote-cache");
  }
  RemoteClient client;
  // Each has a connection of its own even to one server, so that a scheduler that is away or full
  // does not take the cache with it.
  std::vector<std::shared_ptr<Connection>> connections;
  if (!options.executor_url.empty()) {
    connections.push_back(GRANARY_TRY(Connection::Open(options.executor_url, options.connection)));
    client.executor = MakeRemoteExecutor(connections.back(), program, options.platform,
                                         options.measures ? Cargo::kMeasurement : Cargo::kTask);
  }
  const std::string& cache_url =
      options.cache_url.empty() ? options.executor_url : options.cache_url;
  std::shared_ptr<HttpConnection> http;
  if (SpeaksHttp(cache_url)) {
    http = GRANARY_TRY(HttpConnection::Open(cache_url, options.connection));
    client.cache = MakeHttpCache(http, program, options.platform);
  } else if (SpeaksGrpc(cache_url)) {
    connections.push_back(GRANARY_TRY(Connection::Open(cache_url, options.connection)));
    client.cache = MakeActionCache(connections.back(), program, options.platform);
  } else if (!cache_url.empty()) {
    return Fail("a cache's URL must start with grpc://, grpcs://, http://, https:// or s3://");
  }
  if (client.cache) client.invocation = InvocationId();
  ConnectBuildLogs({connections.rbegin(), connections.rend()}, options, client);
  client.take_bytes_sent = [connections, http] {
    int64_t bytes = http ? http->bytes_sent().exchange(0) : 0;
    for (const auto& connection : connections) bytes += connection->bytes_sent().exchange(0);
    return bytes;
  };
  return client;
}

}  // namespace granary
