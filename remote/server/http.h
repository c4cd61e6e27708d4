// Serves the report and the metrics over HTTP, to any client that may read the cache.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "remote/address.h"
#include "remote/server/access.h"
#include "remote/transport.h"

namespace granary {

struct HttpPage {
  std::string path;
  std::string content_type;
  std::function<Result<std::string>()> make;  // Called on any thread.
};

// The TLS settings, which gRPC and HTTP share.
struct ServerTls {
  TlsIdentity identity;          // With no key, there is no TLS.
  std::string client_authority;  // If set, clients need a certificate from this authority.
};

// An HttpServer serves on threads of its own until it is destroyed.
class HttpServer {
 public:
  // Starts listening on the numeric address. `access` must outlive the server.
  static Result<std::unique_ptr<HttpServer>> Start(const Address& numeric, const ServerTls& tls,
                                                   const AccessControl& access,
                                                   const std::vector<HttpPage>& pages);
  virtual ~HttpServer() = default;

  virtual int Port() const = 0;
};

}  // namespace granary
