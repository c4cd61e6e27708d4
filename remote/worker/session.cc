#include "remote/worker/session.h"

#include <algorithm>
#include <utility>

#include "remote/api/bots.grpc.pb.h"
#include "remote/client/backoff.h"

namespace granary {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// BuildGrid holds an idle bot's call for up to four fifths of this.
constexpr auto kCallDeadline = 20s;
// Fixed, since a session's expiry is on the server's clock. BuildGrid's long polls need sessions to
// last twice as long anyway.
constexpr auto kHeartbeat = 2s;
// Against a server that holds no call.
constexpr auto kShortestPoll = 100ms;
constexpr auto kFirstBackoff = 100ms;
constexpr int kMaxDoublings = 5;
// Failures in a row after which a draining worker leaves its lease to expire.
constexpr int kFailuresInDrain = 5;

// Returns false, at once, when `stop` is requested.
bool Pause(Clock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// A server that is shutting down cancels its calls.
bool MayPass(const grpc::Status& status) {
  return IsTransient(status.error_code()) || status.error_code() == grpc::CANCELLED;
}

Status Explain(const Connection& connection, const grpc::Status& status) {
  if (status.error_code() == grpc::UNIMPLEMENTED)
    return connection.Refuse("it takes no workers: it lacks the Remote Workers API");
  return connection.Explain(status);
}

void SetDeadline(grpc::ClientContext& context) {
  context.set_deadline(std::chrono::system_clock::now() + kCallDeadline);
}

}  // namespace

Session::Session(std::string id, const WorkerOptions& options, const WorkerHost& host)
    : id_(std::move(id)), options_(options), host_(host) {}

Status Session::Connect() {
  connection_ = GRANARY_TRY(Connection::Open(options_.url, options_.connection));
  return {};
}

Status Session::Join() {
  GRANARY_TRY(Connect());
  return Explain(*connection_,
                 connection_->Call([&](grpc::ClientContext& context) { return Create(context); }));
}

grpc::Status Session::Create(grpc::ClientContext& context) {
  bots::CreateBotSessionRequest request;
  request.set_parent(connection_->instance());
  bots::BotSession& wanted = *request.mutable_bot_session();
  wanted.set_bot_id(id_);
  // A healthy bot's call would be held, and without its answer the bot could not sign off.
  wanted.set_status(bots::BotSession::UNHEALTHY);
  bots::Device& device = *wanted.mutable_worker()->add_devices();
  device.set_handle(id_);
  for (const auto& [key, value] : options_.platform) {
    bots::Device::Property& property = *device.add_properties();
    property.set_key(key);
    property.set_value(value);
  }
  SetDeadline(context);
  bots::BotSession answer;
  grpc::Status status =
      bots::Bots::NewStub(connection_->channel())->CreateBotSession(&context, request, &answer);
  if (status.ok()) session_ = std::move(answer);
  return status;
}

grpc::Status Session::Update(bots::BotSession& session, const std::stop_token& cancel) const {
  bots::UpdateBotSessionRequest request;
  request.set_name(session.name());
  *request.mutable_bot_session() = session;
  request.mutable_update_mask()->add_paths("status");
  request.mutable_update_mask()->add_paths("leases");
  // Not through Call, which would take a long poll for a hung server.
  return connection_->CallBriefly([&](grpc::ClientContext& context) {
    SetDeadline(context);
    const std::stop_callback on_cancel(cancel, [&] { context.TryCancel(); });
    bots::BotSession answer;
    grpc::Status status =
        bots::Bots::NewStub(connection_->channel())->UpdateBotSession(&context, request, &answer);
    if (status.ok()) session = std::move(answer);
    return status;
  });
}

grpc::Status Session::Exchange(const std::stop_token& drain) {
  const bool drains = drain.stop_requested();
  session_.set_status(drains ? bots::BotSession::BOT_TERMINATING : bots::BotSession::OK);
  if (drains || !session_.leases().empty()) return Update(session_, {});

  const Clock::time_point start = Clock::now();
  grpc::Status status = Update(session_, drain);
  if (session_.leases().empty()) Pause(start + kShortestPoll - Clock::now(), drain);
  // If the answer that was cut off held a lease, the next one holds it again.
  return drain.stop_requested() ? grpc::Status::OK : status;
}

void Session::KeepAlive(const bots::BotSession& session, const std::stop_token& stop) const {
  while (Pause(kHeartbeat, stop)) {
    // The answer is of no use: a task runs to its end, and what changed is told again after it.
    bots::BotSession answer = session;
    std::ignore = Update(answer, stop);
  }
}

Status Session::RunLeases(Executor& executor) {
  auto& leases = *session_.mutable_leases();
  google::protobuf::erase_if(leases, [](const bots::Lease& lease) {
    return lease.state() != bots::Lease::PENDING && lease.state() != bots::Lease::ACTIVE;
  });
  for (bots::Lease& lease : leases) {
    lease.set_state(bots::Lease::ACTIVE);
    {
      const std::jthread heartbeat(
          [this, session = session_](const std::stop_token& stop) { KeepAlive(session, stop); });
      lease = RunLease(lease, host_.program, Cas(connection_), executor);
    }
    if (lease.status().code() != grpc::OK)
      host_.warn(Format("a task was handed back: {}", lease.status().message()));
    if (lease.status().code() == grpc::UNAVAILABLE) GRANARY_TRY(Connect());
  }
  return {};
}

Status Session::Serve(const std::stop_token& drain) {
  const std::unique_ptr<Executor> executor = host_.make_executor();
  int failures = 0;
  while (true) {
    const bool is_joined = !session_.name().empty();
    const bool drains = drain.stop_requested();
    if (drains && !is_joined) return {};
    const grpc::Status status =
        is_joined ? Exchange(drain) : connection_->CallBriefly([&](grpc::ClientContext& context) {
          return Create(context);
        });
    if (status.ok()) {
      if (is_joined) failures = 0;
      GRANARY_TRY(RunLeases(*executor));
      if (drains && session_.leases().empty()) return {};
      continue;
    }

    Status cause = Explain(*connection_, status);
    if (!MayPass(status)) {
      if (!is_joined) return cause;
      session_.Clear();  // It expired, and the server has queued its lease again.
    }
    if (++failures == 1 && !drains) host_.warn(Format("{}; trying again", cause.error().message));
    if (drains && (session_.leases().empty() || failures > kFailuresInDrain)) return {};
    Pause(Backoff(kFirstBackoff, std::min(failures - 1, kMaxDoublings)),
          drains ? std::stop_token() : drain);
    // The old connection may have given up, or be waiting minutes to dial again.
    GRANARY_TRY(Connect());
  }
}

}  // namespace granary
