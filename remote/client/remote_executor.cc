#include "remote/client/remote_executor.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "remote/client/cas.h"
#include "remote/client/operations.h"
#include "support/file.h"

namespace granary {
namespace {

// If an executor refuses this many actions and accepts none, we send it no more.
constexpr int kMaxRefusals = 8;
constexpr int64_t kMaxStderrBytes = 1 << 20;

// Uploads the task program and ptxas, if the server lacks them. It has a thread of its own, so that
// the upload is neither repeated for each action nor cancelled with one.
class ProgramUpload {
 public:
  ProgramUpload(std::shared_ptr<Connection> connection, TaskProgram program)
      : connection_(std::move(connection)), program_(std::move(program)) {}

  // Waits until the server has had the programs. With `asks_again`, an earlier answer is not
  // trusted, since they may have been evicted.
  Status Await(bool asks_again, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!thread_.joinable() || (status_ && (asks_again || !*status_))) {
      status_.reset();
      thread_ = std::jthread([this](const std::stop_token& own_stop) {
        Status status = Send(own_stop);
        const std::lock_guard own_lock(mutex_);
        status_ = std::move(status);
        ended_.notify_all();
      });
    }
    ended_.wait(lock, stop, [&] { return status_.has_value(); });
    return status_.value_or(connection_->Explain(grpc::Status::CANCELLED));
  }

 private:
  Status Send(const std::stop_token& stop) const {
    const Cas cas(connection_, stop);
    if (!GRANARY_TRY(connection_->GetCapabilities(stop)).executes)
      return connection_->Refuse("it executes nothing for this client");
    for (const ProgramFile& file : program_.Files()) {
      if (GRANARY_TRY(cas.Missing({{file.digest, ""}})).empty()) continue;
      // Not every server checks a blob against its digest.
      GRANARY_TRY(file.Check());
      const SharedBytes bytes = GRANARY_TRY(MapFile(file.path));
      GRANARY_TRY(cas.Upload({{file.digest, bytes.view}}));
    }
    return {};
  }

  std::shared_ptr<Connection> connection_;
  TaskProgram program_;
  std::mutex mutex_;
  std::condition_variable_any ended_;
  std::optional<Status> status_;  // Empty while the thread runs.
  std::jthread thread_;
};

class RemoteExecutor final : public BundleExecutor {
 public:
  RemoteExecutor(std::shared_ptr<Connection> connection, const TaskProgram& program,
                 Platform platform, Cargo single)
      : connection_(std::move(connection)),
        program_(program),
        platform_(std::move(platform)),
        single_(single),
        program_upload_(connection_, program) {}

  // Servers report an evicted input or output in many ways, so a failure is retried once from the
  // start. A task that fails in a bundle is left for the caller to send alone.
  Result<Answer> Run(std::span<const std::string_view> requests, const std::stop_token& stop,
                     const std::function<void()>& on_start) override {
    GRANARY_TRY(CheckNotRefused());
    Result<Answer> answer = Attempt(requests, /*is_retry=*/false, stop, on_start);
    const bool is_final = answer && (requests.size() > 1 || answer->outputs.front());
    if (is_final || stop.stop_requested()) return answer;
    return Attempt(requests, /*is_retry=*/true, stop, on_start);
  }

 private:
  Result<Answer> Attempt(std::span<const std::string_view> requests, bool is_retry,
                         const std::stop_token& stop, const std::function<void()>& on_start) {
    GRANARY_TRY(program_upload_.Await(is_retry, stop));
    const auto start = std::chrono::steady_clock::now();
    const Cargo cargo = requests.size() > 1 ? Cargo::kBundle : single_;
    const std::string bundle = cargo == Cargo::kBundle ? EncodeBundle(requests) : "";
    const std::string_view request = cargo == Cargo::kBundle ? bundle : requests.front();
    const SizedDigest digest = SizedDigest::Of(request);
    const TaskAction messages = MakeAction(program_, digest, platform_, cargo);

    // The action is new, so asking which blobs the server lacks would only cost a round trip.
    const Cas cas(connection_, stop);
    Blobs blobs{{digest, request}};
    for (const std::string* message : {&messages.action, &messages.command, &messages.root})
      blobs.emplace(SizedDigest::Of(*message), *message);
    GRANARY_TRY(cas.Upload(blobs));
    const std::chrono::duration<double> upload = std::chrono::steady_clock::now() - start;

    reapi::ExecuteResponse response;
    const grpc::Status status =
        Execute(*connection_, SizedDigest::Of(messages.action), is_retry, stop, on_start, response);
    NoteAnswer(status, is_retry);
    GRANARY_TRY(connection_->Explain(status));
    if (const Status ran = CheckRan(response, cas); !ran)
      return Answer{RemoteOutputs(requests.size(), connection_->Refuse(ran.error().message))};

    std::optional<CachedResult> file =
        std::move(GRANARY_TRY(cas.Outputs({&response.result(), 1})).front());
    if (!file) return connection_->Refuse("a result is gone or damaged");
    Answer answer{GRANARY_TRY(Unbundle(*std::move(file), requests.size(), response))};
    if (response.cached_result()) return answer;

    double task_seconds = 0;
    for (const Result<RemoteOutput>& output : answer.outputs) {
      if (output && output->caching != RemoteOutput::Caching::kHit) task_seconds += output->seconds;
    }
    // A server that runs a bundle's tasks side by side reports less than their sum.
    if (const double reported = SecondsOf(response.result()); reported > 0)
      task_seconds = std::min(task_seconds, reported);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    // Less than the upload took means that clocks differ, or that another client began the action.
    const double overhead = elapsed.count() - SecondsQueued(response.result()) - task_seconds;
    if (overhead >= upload.count()) answer.overhead_seconds = overhead;
    return answer;
  }

  // Fails if the action's command did, with its message.
  static Status CheckRan(reapi::ExecuteResponse& response, const Cas& cas) {
    if (response.status().code() == grpc::DEADLINE_EXCEEDED) return Fail("a task ran out of time");
    reapi::ActionResult& result = *response.mutable_result();
    // Most engines give the message only as a blob. Without it, the status must do.
    const Result<SizedDigest> message = FromProto(result.stderr_digest());
    if (result.exit_code() != 0 && result.stderr_raw().empty() && message &&
        message->size <= kMaxStderrBytes) {
      if (auto found = cas.Download({&*message, 1})) result.set_stderr_raw((*found)[*message]);
    }
    GRANARY_TRY(OutputOf(result));
    return {};
  }

  Result<RemoteOutputs> Unbundle(CachedResult file, size_t count,
                                 const reapi::ExecuteResponse& response) const {
    using enum RemoteOutput::Caching;
    if (count == 1) {
      return RemoteOutputs{RemoteOutput{{std::move(file.bytes), file.seconds, file.seconds},
                                        response.cached_result() ? kHit : kStored}};
    }
    Result<RemoteOutputs> outputs = DecodeOutputs(file.bytes, count);
    if (!outputs) return connection_->Refuse("the result of a bundle is malformed");
    for (Result<RemoteOutput>& output : *outputs) {
      if (!output) output = connection_->Refuse(output.error().message);
    }
    return outputs;
  }

  Status CheckNotRefused() {
    const std::lock_guard lock(mutex_);
    return has_accepted_any_ || refusals_ < kMaxRefusals ? Status()
                                                         : connection_->Explain(last_refusal_);
  }

  void NoteAnswer(const grpc::Status& status, bool is_last_attempt) {
    const std::lock_guard lock(mutex_);
    has_accepted_any_ |= status.ok();
    if (!is_last_attempt || status.error_code() != grpc::INVALID_ARGUMENT) return;
    ++refusals_;
    last_refusal_ = status;
  }

  std::shared_ptr<Connection> connection_;
  TaskProgram program_;
  Platform platform_;
  Cargo single_;
  ProgramUpload program_upload_;

  std::mutex mutex_;
  bool has_accepted_any_ = false;
  int refusals_ = 0;
  grpc::Status last_refusal_;
};

}  // namespace

std::unique_ptr<BundleExecutor> MakeRemoteExecutor(std::shared_ptr<Connection> connection,
                                                   const TaskProgram& program,
                                                   const Platform& platform, Cargo single) {
  return std::make_unique<RemoteExecutor>(std::move(connection), program, platform, single);
}

}  // namespace granary
