#include "remote/server/http.h"

#include <absl/strings/escaping.h>
#include <httplib.h>

namespace granary {
namespace {

// A browser can send a token only as a password.
std::string AsBearer(const std::string& authorization) {
  constexpr std::string_view kBasic = "Basic ";
  std::string login;
  if (!authorization.starts_with(kBasic) ||
      !absl::Base64Unescape(authorization.substr(kBasic.size()), &login))
    return authorization;
  return "Bearer " + login.substr(login.find(':') + 1);
}

void Respond(const HttpPage& page, const AccessControl& access, const httplib::Request& request,
             httplib::Response& response) {
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_header("Cache-Control", "no-store");
  if (!access.RoleOf(AsBearer(request.get_header_value("Authorization")))) {
    response.status = httplib::Unauthorized_401;
    response.set_header("WWW-Authenticate", R"(Basic realm="granary")");
    response.set_content("This needs a token, as a bearer token or as the password.\n",
                         "text/plain");
  } else if (const Result<std::string> content = page.make()) {
    response.set_content(*content, page.content_type);
  } else {
    // The cause holds paths that clients should not see.
    response.status = httplib::InternalServerError_500;
    response.set_content("The server cannot read its store.\n", "text/plain");
  }
}

std::unique_ptr<httplib::Server> MakeServer(const ServerTls& tls) {
  if (tls.identity.key.empty()) return std::make_unique<httplib::Server>();
  const std::string& authority = tls.client_authority;
  return std::make_unique<httplib::SSLServer>(httplib::SSLServer::PemMemory{
      tls.identity.certificates.data(), tls.identity.certificates.size(), tls.identity.key.data(),
      tls.identity.key.size(), authority.empty() ? nullptr : authority.data(), authority.size()});
}

class RunningHttpServer final : public HttpServer {
 public:
  RunningHttpServer(std::unique_ptr<httplib::Server> server, int port)
      : server_(std::move(server)),
        port_(port),
        listener_([this] { server_->listen_after_bind(); }) {
    server_->wait_until_ready();
  }
  ~RunningHttpServer() override { server_->stop(); }

  int Port() const override { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_;
  std::jthread listener_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& numeric, const ServerTls& tls,
                                                      const AccessControl& access,
                                                      const std::vector<HttpPage>& pages) {
  std::unique_ptr<httplib::Server> server = MakeServer(tls);
  server->set_payload_max_length(1024);
  // By default, httplib shares its port with any other server, and holds it for a minute after it
  // ends.
  server->set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  for (const HttpPage& page : pages) {
    server->Get(page.path,
                [page, &access](const httplib::Request& request, httplib::Response& response) {
                  Respond(page, access, request, response);
                });
  }
  int port = numeric.port;
  if (port == 0) {
    port = server->bind_to_any_port(numeric.host);
  } else if (!server->bind_to_port(numeric.host, port)) {
    port = -1;
  }
  if (port < 0) return Fail("cannot listen on {}", Print(numeric));
  return std::make_unique<RunningHttpServer>(std::move(server), port);
}

}  // namespace granary
