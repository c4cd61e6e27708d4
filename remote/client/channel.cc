#include "remote/client/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "remote/grpc_log.h"
#include "remote/tls.h"
#include "support/fields.h"

namespace granary {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
// By default the window starts at 64 KiB, and widening it costs a round trip each time.
constexpr int kWindowBytes = 8 << 20;
constexpr int kReconnectMs = 100;

Status CheckHeaders(const ConnectionOptions& options) {
  for (const auto& [name, value] : options.headers) {
    const bool is_name =
        !name.empty() &&
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
    // A mistyped name may hold the secret too.
    if (!is_name) return Fail("a header's name may hold only letters, digits, '-', '_' and '.'");
    if (!std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }))
      return Fail("the value of the header '{}' is not printable ASCII", name);
  }
  return {};
}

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

// HOST:PORT, if that is what follows the scheme.
Result<std::string> AddressIn(std::string_view url, bool is_secure) {
  std::string_view address = url.substr(url.find("://") + 3);
  if (address.ends_with('/')) address.remove_suffix(1);
  if (address.contains('@')) return Fail("a URL cannot hold credentials; send them in a header");
  const size_t colon = address.ends_with(']') ? std::string_view::npos : address.rfind(':');
  const int64_t port = colon == std::string_view::npos
                           ? (is_secure ? 443 : 0)
                           : DecodeInteger(address.substr(colon + 1)).value_or(0);
  const std::string_view host = address.substr(0, colon);
  if (host.empty() || host.find_first_of("/?# ") != std::string_view::npos || port < 1 ||
      port > 65535) {
    return Fail("'{}' does not end in HOST:PORT", url);
  }
  return Format("dns:///{}:{}", host, port);
}

}  // namespace

Result<std::shared_ptr<grpc::Channel>> MakeChannel(std::string_view url,
                                                   const ConnectionOptions& options) {
  SilenceGrpc();
  GRANARY_TRY(CheckHeaders(options));
  const bool is_secure = url.starts_with("grpcs://");
  const bool is_socket = url.starts_with("unix:");
  if (!is_secure && !is_socket && !url.starts_with("grpc://"))
    return Fail("a URL must start with grpc:// or grpcs://");
  const std::string target = is_socket ? std::string(url) : GRANARY_TRY(AddressIn(url, is_secure));

  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kReconnectMs);
  // Looking for one costs a DNS query, and would let DNS change how calls are made.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(
      target, is_secure ? GRANARY_TRY(TlsCredentials(options)) : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace granary
