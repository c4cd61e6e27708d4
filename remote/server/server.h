// One machine as a cache and an executor of the Remote Execution API, with no gRPC in sight.
// docs/serve.md says what it does and refuses.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "cache/build_record.h"
#include "cache/held_store.h"
#include "remote/server/activity.h"
#include "remote/server/http.h"
#include "remote/task_program.h"

namespace granary {

struct ServerOptions {
  std::string listen = "127.0.0.1:8980";
  std::string http;  // None if empty.
  StoreOptions store;
  int jobs = 1;                 // With none, it is only a cache.
  std::filesystem::path ptxas;  // If empty, any that is on the PATH.
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  std::filesystem::path tls_client_authority;
  std::filesystem::path tokens;
  bool is_insecure = false;  // Listens beyond loopback even without TLS and tokens.
};

// What the pages over HTTP are made from. Thread-safe.
class ServerView {
 public:
  virtual ~ServerView() = default;

  virtual Result<ServerActivity> Activity() const = 0;
  // As ReadLog, with the builds that are under way.
  virtual Result<size_t> ReadBuilds(const std::function<void(const BuildRecord&)>& visit) const = 0;
};

struct ServerHost {
  TaskProgram program;
  StoreWarning warn;
  std::function<std::vector<Page>(const ServerView& view)> make_pages;  // Needed for `http`.
  uid_t owner = geteuid();  // On loopback and without tokens, no other user may write.
};

// Serves, on threads of its own, until it is destroyed. That gives the calls under way a moment to
// end, and closes the store.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                               const ServerHost& host);
  virtual ~Server() = default;

  // With the ports that it really has.
  virtual std::string Url() const = 0;
  virtual std::string HttpUrl() const = 0;
};

}  // namespace granary
