// One machine as a cache and an executor of the Remote Execution API, with no gRPC in sight.
// docs/serve.md says what it does and refuses.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "cache/held_store.h"
#include "remote/client/client.h"

namespace granary {

struct ServerOptions {
  std::string listen = "127.0.0.1:8980";
  StoreOptions store;
  int jobs = 1;  // With none, it is only a cache.
  std::filesystem::path tls_certificate;
  std::filesystem::path tls_key;
  std::filesystem::path tls_client_authority;
  std::filesystem::path tokens;
  bool is_insecure = false;  // Listens beyond loopback even without TLS and tokens.
};

// Serves, on threads of its own, until it is destroyed. That gives the calls under way a moment to
// end, and closes the store.
class Server {
 public:
  static Result<std::unique_ptr<Server>> Start(const ServerOptions& options,
                                               const TaskProgram& program, HeldStore::Warn warn);
  virtual ~Server() = default;

  // With the port that it really has.
  virtual std::string Url() const = 0;
};

}  // namespace granary
