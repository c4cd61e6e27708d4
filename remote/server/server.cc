#include "remote/server/server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "cache/exclusive_store.h"
#include "cache/store_folder.h"
#include "remote/address.h"
#include "remote/server/execution_queue.h"
#include "remote/server/peer.h"
#include "remote/server/services.h"
#include "remote/transport.h"

namespace granary {
namespace {

using Credentials = std::shared_ptr<grpc::ServerCredentials>;

constexpr int kMaxMessageBytes = 8 << 20;
constexpr int kMaxThreads = 2048;
// By default all but two idle threads end, and every burst of calls starts new ones.
constexpr int kIdleThreads = 64;
// Pings find the clients that vanished in the middle of a stream.
constexpr int kPingMs = 60'000;
constexpr int kShortestClientPingMs = 5'000;
constexpr auto kGrace = std::chrono::seconds(2);

constexpr const char* kHealthNames[] = {
    "build.bazel.remote.execution.v2.ActionCache", "build.bazel.remote.execution.v2.Capabilities",
    "build.bazel.remote.execution.v2.ContentAddressableStorage", "google.bytestream.ByteStream"};
constexpr const char* kExecutionName = "build.bazel.remote.execution.v2.Execution";

bool UsesTls(const ServerOptions& options) {
  return !options.tls_certificate.empty() || !options.tls_key.empty();
}

Result<ServerTls> ReadTls(const ServerOptions& options) {
  ServerTls tls;
  if (UsesTls(options))
    tls.identity = GRANARY_TRY(ReadIdentity(options.tls_certificate, options.tls_key));
  if (options.tls_client_authority.empty()) return tls;
  if (!UsesTls(options)) return Fail("--tls-client-ca needs --tls-certificate and --tls-key");
  tls.client_authority = GRANARY_TRY(ReadCertificates(options.tls_client_authority));
  return tls;
}

Credentials CredentialsFor(const ServerTls& tls) {
  if (tls.identity.key.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_authority.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                   : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_key_cert_pairs.push_back({tls.identity.key, tls.identity.certificates});
  options.pem_root_certs = tls.client_authority;
  return grpc::SslServerCredentials(options);
}

struct Endpoint {
  Address named;
  Address numeric;
};

Result<Endpoint> CheckEndpoint(const std::string& text, const ServerOptions& options) {
  const Address address = GRANARY_TRY(ParseAddress(text));
  if (!IsLoopback(address) && !options.is_insecure &&
      (!UsesTls(options) || options.tokens.empty())) {
    return Fail(
        "{} is not a loopback address, so it needs TLS (--tls-certificate and --tls-key) and "
        "--tokens, or else --insecure",
        text);
  }
  return Endpoint{address, GRANARY_TRY(WithContext(Format("cannot listen on {}", text),
                                                   ResolveToListen(address)))};
}

Result<AccessControl> AccessFor(const ServerOptions& options, const Endpoint& endpoint,
                                uid_t owner) {
  if (!options.tokens.empty()) return AccessControl::Read(options.tokens);
  // Without tokens, any other address needed --insecure, which opens the server to the network.
  return IsLoopback(endpoint.numeric) ? AccessControl::OwnedBy(owner) : AccessControl();
}

class RunningServer final : public Server, public ServerView {
 public:
  RunningServer(const ServerOptions& options, const TaskProgram& program, AccessControl access,
                std::unique_ptr<ExclusiveStore> store, const Address& address)
      : options_(options),
        store_(std::move(store)),
        log_(options.store),
        state_{std::move(access), Storage(*store_, program), log_, address},
        queue_(state_.storage, options.jobs),
        socket_(options.store.folder) {}

  ~RunningServer() override {
    http_.reset();
    if (on_port_) on_port_->GetHealthCheckService()->Shutdown();
    queue_.Stop(kGrace);
    const auto deadline = std::chrono::system_clock::now() + kGrace;
    if (on_port_) on_port_->Shutdown(deadline);
    if (on_socket_) on_socket_->Shutdown(deadline);
    unlink(socket_.Path().c_str());
  }

  Status ListenOnSocket() {
    // Whoever can connect can write results, with no token. So whatever the umask, the socket is
    // made where nobody else can reach it, and is private before it moves to its place.
    const std::string private_folder = socket_.Path() + ".new";
    const std::string private_socket = private_folder + "/socket";
    // The store's lock is ours, so whatever is there was left by a server that was killed.
    std::error_code is_absent;
    std::filesystem::remove_all(private_folder, is_absent);
    const auto failure = [&] {
      return Fail("cannot make a socket in '{}'", options_.store.folder.string());
    };
    if (mkdir(private_folder.c_str(), S_IRWXU) != 0) return failure();
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + private_socket, grpc::InsecureServerCredentials());
    builder.SetMaxReceiveMessageSize(kMaxBlobBytes);
    Register(builder, MakeStoreService(state_.storage));
    on_socket_ = builder.BuildAndStart();
    const bool is_placed = on_socket_ && chmod(private_socket.c_str(), S_IRUSR | S_IWUSR) == 0 &&
                           rename(private_socket.c_str(), socket_.Path().c_str()) == 0;
    rmdir(private_folder.c_str());
    return is_placed ? Status() : failure();
  }

  Status ListenOnPort(const std::string& host, const Credentials& credentials) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(Print(state_.address), credentials, &state_.address.port);
    // With SO_REUSEPORT, a second server on this port would silently get half of the clients.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kShortestClientPingMs);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kIdleThreads);

    const bool executes = options_.jobs > 0;
    Register(builder, MakeCapabilitiesService(state_, executes));
    Register(builder, MakeActionCacheService(state_));
    Register(builder, MakeCasService(state_));
    Register(builder, MakeByteStreamService(state_));
    if (executes) {
      Register(builder, MakeExecutionService(state_, queue_));
      Register(builder, MakeOperationsService(state_, queue_));
    }
    on_port_ = builder.BuildAndStart();
    if (!on_port_) return Fail("cannot listen on {}", options_.listen);

    grpc::HealthCheckServiceInterface& health = *on_port_->GetHealthCheckService();
    for (const char* name : kHealthNames) health.SetServingStatus(name, true);
    health.SetServingStatus(kExecutionName, executes);
    url_ = Format("{}://{}", UsesTls(options_) ? "grpcs" : "grpc",
                  Print(Address{host, state_.address.port}));
    return {};
  }

  Status ListenForHttp(const Endpoint& endpoint, const ServerTls& tls,
                       const std::vector<HttpPage>& pages) {
    http_ = GRANARY_TRY(HttpServer::Start(endpoint.numeric, tls, state_.access, pages));
    http_url_ = Format("{}://{}", UsesTls(options_) ? "https" : "http",
                       Print(Address{endpoint.named.host, http_->Port()}));
    return {};
  }

  // Warns if the kernel cannot identify callers. Read-only clients never try to upload, so nobody
  // else would notice.
  void WarnIfOwnerIsUnknowable(const StoreWarning& warn) const {
    if (!state_.access.HasOwner() || !warn) return;
    if (const Status known = CheckPeersAreKnown(state_.address); !known) {
      warn(Format(
          "this system cannot tell who is calling ({}), so every client is read-only; use --tokens",
          known.error().message));
    }
  }

  std::string Url() const override { return url_; }
  std::string HttpUrl() const override { return http_url_; }

  Result<ServerActivity> Activity() const override {
    return ServerActivity{log_.Counts(), GRANARY_TRY(store_->Stats()).bytes, store_->max_bytes()};
  }

  Result<size_t> ReadBuilds(const std::function<void(const BuildRecord&)>& visit) const override {
    return log_.Read(visit);
  }

 private:
  void Register(grpc::ServerBuilder& builder, std::unique_ptr<grpc::Service> service) {
    builder.RegisterService(services_.emplace_back(std::move(service)).get());
  }

  ServerOptions options_;
  std::unique_ptr<ExclusiveStore> store_;
  ClientLog log_;
  ServerState state_;
  ExecutionQueue queue_;
  StoreSocket socket_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> on_socket_;
  std::unique_ptr<grpc::Server> on_port_;
  std::string url_;
  std::unique_ptr<HttpServer> http_;
  std::string http_url_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                              const ServerHost& host) {
  const Endpoint grpc = GRANARY_TRY(CheckEndpoint(options.listen, options));
  const Endpoint http =
      options.http.empty() ? Endpoint() : GRANARY_TRY(CheckEndpoint(options.http, options));
  const ServerTls tls = GRANARY_TRY(ReadTls(options));
  AccessControl access = GRANARY_TRY(AccessFor(options, grpc, host.owner));

  std::unique_ptr<ExclusiveStore> store =
      GRANARY_TRY(ExclusiveStore::Open(options.store, host.warn));
  auto server = std::make_unique<RunningServer>(options, host.program, std::move(access),
                                                std::move(store), grpc.numeric);
  SilenceGrpc();
  grpc::EnableDefaultHealthCheckService(true);
  GRANARY_TRY(server->ListenOnSocket());
  GRANARY_TRY(server->ListenOnPort(grpc.named.host, CredentialsFor(tls)));
  server->WarnIfOwnerIsUnknowable(host.warn);
  if (!options.http.empty())
    GRANARY_TRY(server->ListenForHttp(http, tls, host.make_pages(*server)));
  return server;
}

}  // namespace granary
