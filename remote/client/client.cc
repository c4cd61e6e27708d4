#include "remote/client/client.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "remote/client/cas.h"
#include "remote/client/concurrently.h"
#include "remote/client/connection.h"
#include "remote/client/operations.h"
#include "remote/protocol.h"
#include "support/file.h"
#include "support/interrupt.h"

namespace granary {
namespace {

// BuildGrid refuses more than 100 calls at once by default.
constexpr size_t kCallsAtOnce = 64;

// A server's action cache. The API has no bulk lookup, so lookups are sent concurrently.
class RemoteCache final : public Cache {
 public:
  RemoteCache(std::shared_ptr<Connection> connection, const TaskProgram& program, Platform platform)
      : connection_(std::move(connection)),
        stub_(reapi::ActionCache::NewStub(connection_->channel())),
        cas_(connection_),
        program_(program),
        platform_(std::move(platform)) {}

  Result<std::vector<std::optional<CachedResult>>> LookUp(
      std::span<const SizedDigest> keys) override {
    std::vector<reapi::ActionResult> results(keys.size());
    // The capabilities are needed next, and asking beside the lookups saves a round trip.
    GRANARY_TRY(Concurrently(keys.size() + 1, kCallsAtOnce, [&](size_t turn) -> Status {
      if (turn == 0) return connection_->GetCapabilities().transform([](const Capabilities&) {});
      return Get(keys[turn - 1], results[turn - 1]);
    }));
    return cas_.Outputs(results);
  }

  Status Write(std::span<const CacheEntry> entries) override {
    if (!GRANARY_TRY(connection_->GetCapabilities()).takes_results) return {};
    std::vector<TaskAction> actions;
    actions.reserve(entries.size());
    std::vector<reapi::UpdateActionResultRequest> updates;
    Blobs blobs;
    const auto add_blob = [&](std::string_view bytes) {
      return blobs.emplace(SizedDigest::Of(bytes), bytes).first->first;
    };
    for (const auto& [key, result] : entries) {
      const TaskAction& task = actions.emplace_back(MakeAction(program_, key, platform_));
      add_blob(task.command);
      reapi::UpdateActionResultRequest& update = updates.emplace_back();
      update.set_instance_name(connection_->instance());
      *update.mutable_action_digest() = ToProto(add_blob(task.action));
      *update.mutable_action_result() = MakeResult(add_blob(result.bytes), result.seconds);
    }
    // These missed, so the server lacks them or has them damaged: there is no need to ask.
    GRANARY_TRY(cas_.Upload(blobs));
    return Concurrently(updates.size(), kCallsAtOnce, [&](size_t index) {
      reapi::ActionResult ignored;
      return connection_->Explain(connection_->Call([&](grpc::ClientContext& context) {
        return stub_->UpdateActionResult(&context, updates[index], &ignored);
      }));
    });
  }

 private:
  // A miss leaves `result` empty.
  Status Get(const SizedDigest& key, reapi::ActionResult& result) const {
    reapi::GetActionResultRequest request;
    request.set_instance_name(connection_->instance());
    *request.mutable_action_digest() =
        ToProto(SizedDigest::Of(MakeAction(program_, key, platform_).action));
    request.add_inline_output_files(kResultPath);
    const grpc::Status status = connection_->Call([&](grpc::ClientContext& context) {
      return stub_->GetActionResult(&context, request, &result);
    });
    return status.error_code() == grpc::NOT_FOUND ? Status() : connection_->Explain(status);
  }

  std::shared_ptr<Connection> connection_;
  std::unique_ptr<reapi::ActionCache::Stub> stub_;
  Cas cas_;
  TaskProgram program_;
  Platform platform_;
};

// If an executor refuses this many actions and accepts none, we send it no more.
constexpr int kMaxRefusals = 8;
constexpr auto kInterruptPoll = std::chrono::milliseconds(50);

// Hands outputs from the threads that wait for the server to the one that called Run.
class OutputQueue {
 public:
  using Entry = std::pair<size_t, Result<TaskOutput>>;

  void Push(size_t index, Result<TaskOutput> output) {
    const std::lock_guard lock(mutex_);
    entries_.emplace_back(index, std::move(output));
    changed_.notify_one();
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

  // Waits briefly and returns what has arrived, which may be an empty list. Returns nothing once
  // the queue is closed and drained.
  std::optional<std::deque<Entry>> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kInterruptPoll, [&] { return is_closed_ || !entries_.empty(); });
    if (is_closed_ && entries_.empty()) return std::nullopt;
    return std::exchange(entries_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  bool is_closed_ = false;
};

// A server's execution service. During Run, SIGINT and SIGTERM cancel the actions in flight before
// they end the process.
class RemoteExecutor final : public Executor {
 public:
  RemoteExecutor(std::shared_ptr<Connection> connection, TaskProgram program, RemoteOptions options)
      : connection_(std::move(connection)),
        cas_(connection_),
        operations_(connection_),
        program_(std::move(program)),
        options_(std::move(options)) {}

  void Run(std::span<const std::string_view> requests, const OnDone& on_done) override {
    std::vector<Task> tasks;
    for (const std::string_view request : requests) {
      tasks.push_back({request, MakeAction(program_, SizedDigest::Of(request), options_.platform)});
    }
    const DeferredInterrupt interrupt;
    OutputQueue queue;
    std::atomic<bool> stops = false;
    const std::jthread dispatcher([&] {
      const Status sent =
          CheckNotRefused().and_then([&] { return SendInputs(tasks, /*again=*/false); });
      std::ignore = Concurrently(tasks.size(), options_.actions_at_once, [&](size_t index) {
        if (!stops) queue.Push(index, sent.and_then([&] { return RunTask(tasks[index]); }));
        return Status();
      });
      queue.Close();
    });

    while (auto entries = queue.Take()) {
      for (auto& [index, output] : *entries) {
        if (!interrupt.IsPending() && on_done(index, std::move(output)) == Next::kStop)
          stops = true;
      }
      if (interrupt.IsPending()) connection_->GiveUp({grpc::CANCELLED, "interrupted"});
    }
    if (interrupt.IsPending()) operations_.CancelUnfinished();
  }

 private:
  struct Task {
    std::string_view request;
    TaskAction messages;
  };

  // Uploads what the tasks need and the server lacks. With `again`, it uploads all but the programs
  // without asking, since the server's copies may be damaged.
  Status SendInputs(std::span<const Task> tasks, bool again) {
    if (!GRANARY_TRY(connection_->GetCapabilities()).executes)
      return connection_->Refuse("it executes nothing for this client");
    Blobs blobs;
    for (const auto& [request, messages] : tasks) {
      for (const std::string_view bytes : std::initializer_list<std::string_view>{
               request, messages.action, messages.command, messages.root}) {
        blobs.emplace(SizedDigest::Of(bytes), bytes);
      }
    }
    if (again) GRANARY_TRY(cas_.Upload(std::exchange(blobs, {})));
    for (const ProgramFile& file : program_.Files()) blobs.emplace(file.digest, "");
    Blobs missing = GRANARY_TRY(cas_.Missing(blobs));
    for (const ProgramFile& file : program_.Files()) {
      if (missing.erase(file.digest) > 0) GRANARY_TRY(SendProgram(file));
    }
    return cas_.Upload(missing);
  }

  Status SendProgram(const ProgramFile& file) {
    // Upload one at a time, or each of many tasks would send an evicted program again.
    const std::lock_guard lock(upload_mutex_);
    if (GRANARY_TRY(cas_.Missing({{file.digest, ""}})).empty()) return {};
    // Not every server checks a blob against its digest.
    GRANARY_TRY(file.Check());
    const SharedBytes program = GRANARY_TRY(MapFile(file.path));
    return cas_.Upload({{file.digest, program.view}});
  }

  Status CheckNotRefused() {
    const std::lock_guard lock(refusals_mutex_);
    return has_accepted_any_ || refusals_ < kMaxRefusals ? Status()
                                                         : connection_->Explain(last_refusal_);
  }

  void RecordAnswer(const grpc::Status& status, bool is_last_attempt) {
    const std::lock_guard lock(refusals_mutex_);
    has_accepted_any_ |= status.ok();
    if (!is_last_attempt || status.error_code() != grpc::INVALID_ARGUMENT) return;
    ++refusals_;
    last_refusal_ = status;
  }

  Result<TaskOutput> Attempt(const Task& task, bool skips_cache) {
    reapi::ExecuteResponse response;
    const grpc::Status status =
        operations_.Execute(SizedDigest::Of(task.messages.action), skips_cache, response);
    RecordAnswer(status, /*is_last_attempt=*/skips_cache);
    GRANARY_TRY(connection_->Explain(status));
    if (const auto file = OutputOf(response.result()); !file)
      return connection_->Refuse(file.error().message);
    std::optional<CachedResult> output =
        std::move(GRANARY_TRY(cas_.Outputs({&response.result(), 1})).front());
    if (!output) return connection_->Refuse("a result is gone or damaged");
    return TaskOutput{std::move(output->bytes), output->seconds, response.cached_result()};
  }

  // Servers report an evicted input or output in many ways, so any failure is retried once from the
  // start.
  Result<TaskOutput> RunTask(const Task& task) {
    GRANARY_TRY(CheckNotRefused());
    Result<TaskOutput> output = Attempt(task, /*skips_cache=*/false);
    if (output || !SendInputs({&task, 1}, /*again=*/true)) return output;
    return Attempt(task, /*skips_cache=*/true);
  }

  std::shared_ptr<Connection> connection_;
  Cas cas_;
  Operations operations_;
  TaskProgram program_;
  RemoteOptions options_;
  std::mutex upload_mutex_;

  std::mutex refusals_mutex_;
  bool has_accepted_any_ = false;
  int refusals_ = 0;
  grpc::Status last_refusal_;
};

}  // namespace

Result<RemoteClient> MakeRemoteClient(const RemoteOptions& options, const TaskProgram& program) {
  RemoteClient client;
  std::vector<std::shared_ptr<Connection>> connections;
  if (!options.executor_url.empty()) {
    connections.push_back(GRANARY_TRY(Connection::Open(options.executor_url, options.connection)));
    client.executor = std::make_unique<RemoteExecutor>(connections.back(), program, options);
  }
  if (!options.cache_url.empty() && options.cache_url != options.executor_url)
    connections.push_back(GRANARY_TRY(Connection::Open(options.cache_url, options.connection)));
  if (!connections.empty()) {
    client.cache = std::make_unique<RemoteCache>(connections.back(), program, options.platform);
    client.invocation = InvocationId();
  }
  client.take_bytes_sent = [connections] {
    int64_t bytes = 0;
    for (const auto& connection : connections) bytes += connection->bytes_sent().exchange(0);
    return bytes;
  };
  return client;
}

}  // namespace granary
