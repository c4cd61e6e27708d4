// Presents remote servers as a Cache and a BundleExecutor, without exposing gRPC or libcurl.
// docs/farm.md has the Remote Execution API, and docs/caches.md the caches that speak HTTP.
//
// Every failure starts with the server's URL. While a server is down or hung, calls fail at once,
// unless the options say that it is required.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cache/build_record.h"
#include "cache/cache.h"
#include "executor/bundle.h"
#include "remote/client/options.h"
#include "remote/task_program.h"

namespace granary {

struct RemoteOptions {
  std::string cache_url;  // If empty, the executor's server is the cache too.
  std::string executor_url;
  ConnectionOptions connection;
  std::map<std::string, std::string> platform;
  size_t actions_at_once = 64;
  bool measures = false;        // The executor gets measurements, whose results must not be cached.
  std::filesystem::path store;  // Where builds wait that could not be sent, if anywhere.
};

// The cache and the executor are each null if no URL names them.
struct RemoteClient {
  std::unique_ptr<Cache> cache;  // Writes nothing if the server takes no results from this client.
  std::unique_ptr<BundleExecutor> executor;
  std::string invocation;  // Identifies this process, or is empty without a cache.
  std::function<int64_t()> take_bytes_sent;  // Returns the bytes uploaded since its last call.
  // Queues a build for each server that takes it, as BuildSender::Add does. It does nothing unless
  // the options say `sends_builds`.
  std::function<void(const BuildRecord& build, bool is_logged)> send_build;
  // Returns a few megabytes of the builds in the log of a `granary serve`, oldest first: those that
  // are most like `build`, by its model's name and its kernels. Other servers give none.
  std::function<Result<std::vector<BuildRecord>>(const BuildRecord& build)> read_builds_like;
};

// Fails on a bad URL, header or PEM file. Only `sends_builds` calls a server before it is needed.
Result<RemoteClient> MakeRemoteClient(const RemoteOptions& options, const TaskProgram& program);

}  // namespace granary
