// Pages over HTTP, for whoever may read the cache.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "remote/address.h"
#include "remote/server/access.h"
#include "remote/tls.h"

namespace granary {

struct Page {
  std::string path;
  std::string content_type;
  std::function<Result<std::string>()> make;  // Called on any thread.
};

// The same for gRPC and HTTP.
struct ServerTls {
  TlsIdentity identity;          // With no key, there is no TLS.
  std::string client_authority;  // If any, clients need a certificate from it.
};

// Serves until it is destroyed.
class HttpServer {
 public:
  // `access` must outlive it.
  static Result<std::unique_ptr<HttpServer>> Start(const Address& numeric, const ServerTls& tls,
                                                   const Access& access,
                                                   const std::vector<Page>& pages);
  virtual ~HttpServer() = default;

  virtual int Port() const = 0;
};

}  // namespace granary
