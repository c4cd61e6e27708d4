#include "remote/client/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "remote/client/url.h"
#include "remote/grpc_log.h"
#include "remote/tls.h"

namespace granary {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
// By default the window starts at 64 KiB, and widening it costs a round trip each time.
constexpr int kWindowBytes = 8 << 20;
constexpr int kReconnectMs = 100;

Result<std::shared_ptr<grpc::ChannelCredentials>> TlsCredentials(const ConnectionOptions& options) {
  grpc::SslCredentialsOptions tls;
  if (!options.authority.empty())
    tls.pem_root_certs = GRANARY_TRY(ReadCertificates(options.authority));
  if (!options.certificate.empty() || !options.key.empty()) {
    const TlsIdentity identity = GRANARY_TRY(ReadIdentity(options.certificate, options.key));
    tls.pem_cert_chain = identity.certificates;
    tls.pem_private_key = identity.key;
  }
  return grpc::SslCredentials(tls);
}

}  // namespace

Result<std::shared_ptr<grpc::Channel>> MakeChannel(std::string_view url,
                                                   const ConnectionOptions& options) {
  SilenceGrpc();
  const ServerUrl server = GRANARY_TRY(ParseUrl(url));
  const bool is_secure = server.transport == ServerUrl::Transport::kTls;

  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kReconnectMs);
  // Looking for one costs a DNS query, and would let DNS change how calls are made.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // $http_proxy would take the calls off this machine, and their headers with them.
  if (server.is_on_this_machine) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(
      server.target,
      is_secure ? GRANARY_TRY(TlsCredentials(options)) : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace granary
