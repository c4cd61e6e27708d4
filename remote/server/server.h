// Makes one machine a cache and an executor of the Remote Execution API, without exposing gRPC.
// docs/serve.md says what it does and what it refuses.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cache/build_record.h"
#include "cache/store.h"
#include "remote/server/activity.h"
#include "remote/server/http.h"
#include "remote/task_program.h"

namespace granary {

struct ServerOptions {
  std::string listen = "127.0.0.1:8980";
  std::string http;  // The address for the report's pages. If empty, they are not served.
  StoreOptions store;
  int jobs = 1;                 // With zero jobs, the server is only a cache.
  std::string measures;         // `cpu` or `gpu` for a measuring server, and otherwise empty.
  std::filesystem::path ptxas;  // If empty, any that is on the PATH.
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  std::filesystem::path tls_client_authority;
  std::filesystem::path tokens;
  bool is_insecure = false;  // Listens beyond loopback even without TLS and tokens.
  bool no_receive_builds = false;
};

// The data that the HTTP pages are made from. It is thread-safe.
class ServerView {
 public:
  virtual ~ServerView() = default;

  virtual Result<ServerActivity> Activity() const = 0;
  // Visits the newest builds in the log as ReadLog does, and then those that are under way.
  virtual Result<size_t> ReadBuilds(const std::function<void(const BuildRecord&)>& visit) const = 0;
};

// What a server needs from the program around it.
struct ServerHost {
  TaskProgram program;
  StoreWarning warn;  // Also gets the lines about refusals and errors, on any thread.
  std::function<std::vector<HttpPage>(const ServerView& view)> make_pages;  // Needed for `http`.
  uid_t owner = geteuid();  // On loopback and without tokens, no other user may write.
  // Called once for each job. Without it, a job is one process of `program`.
  std::function<std::unique_ptr<Executor>()> make_executor;
};

// A Server serves on threads of its own until it is destroyed. The destructor gives calls in flight
// a moment to end, and closes the store.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                               const ServerHost& host);
  virtual ~Server() = default;

  // Reads the tokens, the certificate with its key, and the clients' authorities again. Any of the
  // three that is damaged stays as it was, with a warning. Returns whether none was. Calls and
  // connections under way go on. Call it on one thread at a time.
  virtual bool Reload() = 0;

  // These return the URLs with the actual ports, even if the options asked for port 0.
  virtual std::string Url() const = 0;
  virtual std::string HttpUrl() const = 0;
};

}  // namespace granary
