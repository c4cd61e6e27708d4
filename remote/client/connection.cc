#include "remote/client/connection.h"

#include <absl/strings/str_replace.h>
#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <string_view>
#include <utility>

#include "remote/client/options.h"
#include "remote/client/url.h"
#include "remote/protocol.h"
#include "remote/transport.h"
#include "support/error.h"
#include "support/printable.h"

namespace granary {
namespace {

using namespace std::chrono_literals;

constexpr int kAttempts = 6;
constexpr auto kFirstBackoff = 30ms;
// A hung server delays a build by about the sum of these three.
constexpr auto kWatchInterval = 250ms;
constexpr auto kQuietTime = 1s;
constexpr auto kShortDeadline = 3s;

// A shorter header value is not a token, and hiding it would garble a message.
constexpr size_t kShortestSecret = 6;

// This is what gRPC lets a server receive by default, less room for the digests.
constexpr int64_t kMaxBatchBytes = int64_t{3} << 20;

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

Result<std::shared_ptr<grpc::Channel>> MakeChannel(std::string_view url,
                                                   const ConnectionOptions& options) {
  SilenceGrpc();
  const ServerUrl server = GRANARY_TRY(ParseUrl(url));
  const bool is_secure = server.transport == ServerUrl::Transport::kTls;

  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kReconnectMs);
  // Looking up a service config costs a DNS query, and would let DNS change how calls are made.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // $http_proxy would take the calls off this machine, and their headers with them.
  if (server.is_on_this_machine) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(
      server.target,
      is_secure ? GRANARY_TRY(TlsCredentials(options)) : grpc::InsecureChannelCredentials(),
      arguments);
}

reapi::Compressor BestOf(const google::protobuf::RepeatedField<int>& offered) {
  return std::ranges::contains(offered, reapi::ZSTD) ? reapi::ZSTD : reapi::IDENTITY;
}

// gRPC has one code for all that can go wrong before a call starts, so read the message.
std::string_view WhyUnavailable(std::string_view url, std::string_view message) {
  if (message.contains("CERTIFICATE_VERIFY_FAILED") || message.contains("verif"))
    return "its certificate is not trusted for this name";
  if (message.contains("WRONG_VERSION_NUMBER")) return "it does not speak TLS, so try grpc://";
  if (message.contains("refused") || message.contains("resolv")) return "it cannot be reached";
  return url.starts_with("grpcs://") ? "it cannot be reached, or wants another client certificate"
                                     : "it cannot be reached, or wants grpcs://";
}

}  // namespace

bool IsTransient(grpc::StatusCode code) {
  return std::ranges::contains(
      std::array{grpc::UNKNOWN, grpc::DEADLINE_EXCEEDED, grpc::ABORTED, grpc::INTERNAL,
                 grpc::UNAVAILABLE, grpc::RESOURCE_EXHAUSTED},
      code);
}

grpc::Status FromProto(const google::rpc::Status& status) {
  const bool is_known = status.code() >= grpc::OK && status.code() <= grpc::UNAUTHENTICATED;
  return {is_known ? static_cast<grpc::StatusCode>(status.code()) : grpc::UNKNOWN,
          status.message()};
}

std::chrono::milliseconds Backoff(std::chrono::milliseconds first, int doublings) {
  const int percent = 75 + static_cast<int>(std::random_device()() % 50);
  return first * (1 << doublings) * percent / 100;
}

std::string RandomUuid() {
  std::random_device random;
  return Format("{:08x}-{:04x}-4{:03x}-8{:03x}-{:04x}{:08x}", random(), random() >> 16,
                random() >> 20, random() >> 20, random() >> 16, random());
}

const std::string& InvocationId() {
  static const std::string kId = RandomUuid();
  return kId;
}

Result<std::shared_ptr<Connection>> Connection::Open(const std::string& url,
                                                     const ConnectionOptions& options) {
  Headers headers = GRANARY_TRY(HeadersFor(url, options.headers));
  std::shared_ptr<grpc::Channel> channel = GRANARY_TRY(MakeChannel(url, options));
  return std::make_shared<Connection>(url, options, std::move(channel), std::move(headers));
}

Connection::Connection(std::string url, ConnectionOptions options,
                       std::shared_ptr<grpc::Channel> channel, Headers headers)
    : url_(std::move(url)),
      options_(std::move(options)),
      channel_(std::move(channel)),
      headers_(std::move(headers)) {
  reapi::RequestMetadata metadata;
  metadata.mutable_tool_details()->set_tool_name("granary");
  metadata.set_tool_invocation_id(InvocationId());
  if (options_.only_inspects) metadata.set_action_mnemonic(kInspectMnemonic);
  metadata.set_target_id(Printable(options_.model));
  metadata.set_configuration_id(options_.target);
  request_metadata_ = metadata.SerializeAsString();
  watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
}

void Connection::AddHeaders(grpc::ClientContext& context) const {
  for (const auto& [name, value] : headers_) context.AddMetadata(name, value);
  context.AddMetadata(kRequestMetadataHeader, request_metadata_);
}

grpc::Status Connection::CallOnce(const Attempt& attempt) {
  grpc::ClientContext context;
  AddHeaders(context);
  std::unique_lock lock(mutex_);
  if (!given_up_.ok()) return given_up_;
  if (in_flight_.empty()) last_progress_ = Clock::now();
  in_flight_.insert(&context);
  lock.unlock();
  grpc::Status status = attempt(context);
  lock.lock();
  in_flight_.erase(&context);
  last_progress_ = Clock::now();
  return status.ok() || given_up_.ok() ? status : given_up_;
}

grpc::Status Connection::Call(const Attempt& attempt) {
  grpc::Status status = CallOnce(attempt);
  for (int retry = 0; retry + 1 < kAttempts && IsTransient(status.error_code()); ++retry) {
    const auto backoff = Backoff(kFirstBackoff, retry);
    if (std::unique_lock lock(mutex_);
        changed_.wait_for(lock, backoff, [&] { return !given_up_.ok(); }))
      return given_up_;
    status = CallOnce(attempt);
  }
  if (status.error_code() == grpc::UNAVAILABLE) GiveUp(status);
  return status;
}

grpc::Status Connection::CallWithDeadline(const Attempt& attempt) const {
  grpc::ClientContext context;
  AddHeaders(context);
  context.set_deadline(std::chrono::system_clock::now() + kShortDeadline);
  return attempt(context);
}

void Connection::NoteProgress() {
  const std::lock_guard lock(mutex_);
  last_progress_ = Clock::now();
}

void Connection::GiveUp(const grpc::Status& reason) {
  const std::lock_guard lock(mutex_);
  if (given_up_.ok()) given_up_ = reason;
  for (grpc::ClientContext* context : in_flight_) context->TryCancel();
  changed_.notify_all();
}

void Connection::Watch(const std::stop_token& stop) {
  const auto quiet_time = [&] {
    const std::lock_guard lock(mutex_);
    return in_flight_.empty() ? Clock::duration() : Clock::now() - last_progress_;
  };
  const auto ask = [&](grpc::ClientContext& context) {
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    reapi::ServerCapabilities ignored;
    return AskCapabilities(context, ignored);
  };
  for (Clock::time_point last_asked; true;) {
    if (std::unique_lock lock(mutex_); changed_.wait_for(lock, stop, kWatchInterval, [&] {
          return !given_up_.ok();
        }) || stop.stop_requested())
      return;
    if (quiet_time() > options_.timeout) {
      GiveUp({grpc::CANCELLED, Format("it finished nothing in {} s", options_.timeout.count())});
    } else if (std::min(quiet_time(), Clock::now() - last_asked) > kQuietTime) {
      last_asked = Clock::now();
      if (CallWithDeadline(ask).error_code() == grpc::DEADLINE_EXCEEDED &&
          quiet_time() > kShortDeadline)
        GiveUp({grpc::CANCELLED, "it does not answer"});
    }
  }
}

grpc::Status Connection::AskCapabilities(grpc::ClientContext& context,
                                         reapi::ServerCapabilities& answer) const {
  reapi::GetCapabilitiesRequest request;
  request.set_instance_name(instance());
  return reapi::Capabilities::NewStub(channel_)->GetCapabilities(&context, request, &answer);
}

Result<Capabilities> Connection::GetCapabilities() {
  const auto ask = [&] -> Result<Capabilities> {
    reapi::ServerCapabilities answer;
    GRANARY_TRY(Explain(
        Call([&](grpc::ClientContext& context) { return AskCapabilities(context, answer); })));
    const reapi::CacheCapabilities& cache = answer.cache_capabilities();
    if (!cache.digest_functions().empty() &&
        !std::ranges::contains(cache.digest_functions(), reapi::SHA256))
      return Refuse("it does not take SHA-256 digests");
    const int64_t limit = cache.max_batch_total_size_bytes();
    return Capabilities{
        .max_batch_bytes = limit > 0 ? std::min(limit, kMaxBatchBytes) : kMaxBatchBytes,
        .stream_compressor = BestOf(cache.supported_compressors()),
        .batch_compressor = BestOf(cache.supported_batch_update_compressors()),
        .takes_results = cache.action_cache_update_capabilities().update_enabled(),
        .executes = answer.execution_capabilities().exec_enabled()};
  };
  std::call_once(capabilities_asked_, [&] { capabilities_ = ask(); });
  return *capabilities_;
}

Status Connection::Explain(const grpc::Status& status) const {
  const std::string& message = status.error_message();
  switch (status.error_code()) {
    case grpc::OK:
      return {};
    case grpc::UNAUTHENTICATED:
      return Refuse(Format("it refused the credentials ({}){}", message,
                           headers_.empty() ? "; no --remote-header was given with this URL" : ""));
    case grpc::PERMISSION_DENIED:
      return Refuse(Format("it does not allow this ({})", message));
    case grpc::UNAVAILABLE:
      return Refuse(Format("{} ({})", WhyUnavailable(url_, message), message));
    case grpc::UNIMPLEMENTED:
      return Refuse("it lacks a service of the Remote Execution API");
    default:
      return Refuse(message.empty() ? Format("it failed with gRPC status {}",
                                             static_cast<int>(status.error_code()))
                                    : message);
  }
}

std::unexpected<Error> Connection::Refuse(std::string_view cause) const {
  std::string text(cause);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  // A server may quote a token that it refuses. The token is the last word, as in "Bearer TOKEN".
  for (const auto& [name, value] : headers_) {
    const std::string secret = value.substr(value.rfind(' ') + 1);
    if (secret.size() >= kShortestSecret) text = absl::StrReplaceAll(text, {{secret, "..."}});
  }
  return Fail("{}: {}", url_, text);
}

}  // namespace granary
