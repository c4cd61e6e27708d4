#include "remote/server/server.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>

#include "cache/exclusive_store.h"
#include "cache/store_folder.h"
#include "remote/address.h"
#include "remote/server/build_inbox.h"
#include "remote/server/call_interceptor.h"
#include "remote/server/call_monitor.h"
#include "remote/server/execution_queue.h"
#include "remote/server/peer.h"
#include "remote/server/services.h"
#include "remote/server/tls.h"
#include "remote/transport.h"

namespace granary {
namespace {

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

// Returns null if the server uses no TLS.
Result<std::unique_ptr<ServerTls>> ReadTls(const ServerOptions& options) {
  if (UsesTls(options))
    return ServerTls::Read(
        {options.tls_certificate, options.tls_key, options.tls_client_authority});
  if (options.tls_client_authority.empty()) return nullptr;
  return Fail("--tls-client-ca needs --tls-certificate and --tls-key");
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

Result<std::unique_ptr<AccessControl>> AccessFor(const ServerOptions& options,
                                                 const Endpoint& endpoint, uid_t owner) {
  // Without tokens, any other address needed --insecure, which opens the server to the network.
  const bool has_owner = options.tokens.empty() && IsLoopback(endpoint.numeric);
  auto access = std::make_unique<AccessControl>(has_owner ? std::optional(owner) : std::nullopt);
  if (!options.tokens.empty()) GRANARY_TRY(access->ReadTokens(options.tokens));
  return access;
}

class RunningServer final : public Server, public ServerView {
 public:
  RunningServer(const ServerOptions& options, const ServerHost& host,
                std::unique_ptr<AccessControl> access, std::unique_ptr<ServerTls> tls,
                std::unique_ptr<ExclusiveStore> store, const Address& address)
      : options_(options),
        warn_(host.warn ? host.warn : [](std::string_view) {}),
        access_(std::move(access)),
        tls_(std::move(tls)),
        store_(std::move(store)),
        log_(options.store, !options.no_receive_builds),
        inbox_(options.store, log_),
        monitor_(warn_),
        state_{*access_, Storage(*store_, host.program), log_, address},
        queue_(state_.storage, options.jobs, host.make_executor),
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

  Status ListenOnPort(const std::string& host) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(Print(state_.address),
                             tls_ ? tls_->GrpcCredentials() : grpc::InsecureServerCredentials(),
                             &state_.address.port);
    MonitorCalls(builder, monitor_);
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
    Register(builder, MakeBuildLogService(state_, inbox_));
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

  Status ListenForHttp(const Endpoint& endpoint, const std::vector<HttpPage>& pages) {
    http_ = GRANARY_TRY(HttpServer::Start(endpoint.numeric, tls_.get(), *access_, monitor_, pages));
    http_url_ = Format("{}://{}", UsesTls(options_) ? "https" : "http",
                       Print(Address{endpoint.named.host, http_->Port()}));
    return {};
  }

  // Warns if the kernel cannot identify callers. Read-only clients never try to upload, so nobody
  // else would notice.
  void WarnIfOwnerIsUnknowable() const {
    if (!state_.access.HasOwner()) return;
    if (const Status known = CheckPeersAreKnown(state_.address); !known) {
      warn_(Format(
          "this system cannot tell who is calling ({}), so every client is read-only; use --tokens",
          known.error().message));
    }
  }

  bool Reload() override {
    bool is_intact = true;
    const auto check = [&](std::string_view what, const Status& reloaded) {
      if (reloaded) return;
      warn_(Format("keeping the old {}: {}", what, reloaded.error().message));
      is_intact = false;
    };
    if (!options_.tokens.empty()) check("tokens", access_->ReadTokens(options_.tokens));
    if (tls_) {
      check("certificate and key", tls_->ReloadIdentity());
      check("client CA", tls_->ReloadClientAuthority());
    }
    has_failed_to_reload_ = !is_intact;
    return is_intact;
  }

  std::string Url() const override { return url_; }
  std::string HttpUrl() const override { return http_url_; }

  Result<ServerActivity> Activity() const override {
    const StoreStats held = GRANARY_TRY(store_->Stats());
    return ServerActivity{.counts = log_.Counts(),
                          .received = inbox_.Counts(),
                          .calls = monitor_.Counts(),
                          .queue_depth = queue_.Depth(),
                          .evicted_results = store_->evicted_results(),
                          .evicted_bytes = store_->evicted_bytes(),
                          .has_failed_to_reload = has_failed_to_reload_,
                          .store_bytes = held.bytes,
                          .store_max_bytes = store_->max_bytes()};
  }

  Result<size_t> ReadBuilds(const std::function<void(const BuildRecord&)>& visit) const override {
    return log_.Read(visit);
  }

 private:
  void Register(grpc::ServerBuilder& builder, std::unique_ptr<grpc::Service> service) {
    builder.RegisterService(services_.emplace_back(std::move(service)).get());
  }

  ServerOptions options_;
  StoreWarning warn_;
  std::unique_ptr<AccessControl> access_;
  std::unique_ptr<ServerTls> tls_;  // Null without TLS.
  std::atomic<bool> has_failed_to_reload_ = false;
  std::unique_ptr<ExclusiveStore> store_;
  ClientLog log_;
  BuildInbox inbox_;
  CallMonitor monitor_;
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
  SilenceGrpc();
  std::unique_ptr<ServerTls> tls = GRANARY_TRY(ReadTls(options));
  std::unique_ptr<AccessControl> access = GRANARY_TRY(AccessFor(options, grpc, host.owner));

  std::unique_ptr<ExclusiveStore> store =
      GRANARY_TRY(ExclusiveStore::Open(options.store, host.warn));
  auto server = std::make_unique<RunningServer>(options, host, std::move(access), std::move(tls),
                                                std::move(store), grpc.numeric);
  grpc::EnableDefaultHealthCheckService(true);
  GRANARY_TRY(server->ListenOnSocket());
  GRANARY_TRY(server->ListenOnPort(grpc.named.host));
  server->WarnIfOwnerIsUnknowable();
  if (!options.http.empty()) GRANARY_TRY(server->ListenForHttp(http, host.make_pages(*server)));
  return server;
}

}  // namespace granary
