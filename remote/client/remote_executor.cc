#include "remote/client/remote_executor.h"

#include <atomic>
#include <deque>
#include <utility>

#include "remote/action.h"
#include "remote/client/cas.h"
#include "remote/client/concurrently.h"
#include "remote/client/operations.h"
#include "support/file.h"
#include "support/interrupt.h"

namespace granary {
namespace {

// So many actions refused, with none taken, mean that this executor takes none of ours.
constexpr int kMaxRefusals = 8;
constexpr auto kInterruptPoll = std::chrono::milliseconds(50);

// Hands outputs from the threads that wait for the server to the one that called Run.
class Mailbox {
 public:
  using Letter = std::pair<size_t, Result<TaskOutput>>;

  void Post(size_t index, Result<TaskOutput> output) {
    const std::lock_guard lock(mutex_);
    letters_.emplace_back(index, std::move(output));
    changed_.notify_one();
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_one();
  }

  // Perhaps none, after a short wait. Nothing once it is closed and empty.
  std::optional<std::deque<Letter>> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kInterruptPoll, [&] { return is_closed_ || !letters_.empty(); });
    if (is_closed_ && letters_.empty()) return std::nullopt;
    return std::exchange(letters_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Letter> letters_;
  bool is_closed_ = false;
};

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
    const HeldInterrupt interrupt;
    Mailbox mailbox;
    std::atomic<bool> stops = false;
    const std::jthread dispatcher([&] {
      const Status sent =
          CheckWilling().and_then([&] { return SendInputs(tasks, /*again=*/false); });
      std::ignore = Concurrently(tasks.size(), options_.actions_at_once, [&](size_t index) {
        if (!stops) mailbox.Post(index, sent.and_then([&] { return RunTask(tasks[index]); }));
        return Status();
      });
      mailbox.Close();
    });

    while (auto letters = mailbox.Take()) {
      for (auto& [index, output] : *letters) {
        if (!interrupt.HasCome() && on_done(index, std::move(output)) == Next::kStop) stops = true;
      }
      if (interrupt.HasCome()) connection_->GiveUp({grpc::CANCELLED, "interrupted"});
    }
    if (interrupt.HasCome()) operations_.CancelUnfinished();
  }

 private:
  struct Task {
    std::string_view request;
    TaskAction messages;
  };

  // A server may hold a damaged copy, so the second time it is asked only about the programs.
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
    // One at a time, or each of many tasks would send an evicted program again.
    const std::lock_guard lock(sending_);
    if (GRANARY_TRY(cas_.Missing({{file.digest, ""}})).empty()) return {};
    // Not every server checks a blob against its digest.
    GRANARY_TRY(file.Check());
    const SharedBytes program = GRANARY_TRY(MapFile(file.path));
    return cas_.Upload({{file.digest, program.view}});
  }

  Status CheckWilling() {
    const std::lock_guard lock(judging_);
    return has_taken_any_ || refusals_ < kMaxRefusals ? Status()
                                                      : connection_->Explain(last_refusal_);
  }

  void Judge(const grpc::Status& status, bool is_last_attempt) {
    const std::lock_guard lock(judging_);
    has_taken_any_ |= status.ok();
    if (!is_last_attempt || status.error_code() != grpc::INVALID_ARGUMENT) return;
    ++refusals_;
    last_refusal_ = status;
  }

  Result<TaskOutput> Attempt(const Task& task, bool skips_cache) {
    reapi::ExecuteResponse response;
    const grpc::Status status =
        operations_.Execute(SizedDigest::Of(task.messages.action), skips_cache, response);
    Judge(status, /*is_last_attempt=*/skips_cache);
    GRANARY_TRY(connection_->Explain(status));
    if (const auto file = OutputOf(response.result()); !file)
      return connection_->Refuse(file.error().message);
    std::optional<CachedResult> output =
        std::move(GRANARY_TRY(cas_.Outputs({&response.result(), 1})).front());
    if (!output) return connection_->Refuse("a result is gone or damaged");
    return TaskOutput{std::move(output->bytes), output->seconds, response.cached_result()};
  }

  // Servers report an evicted input or output in many ways, so any failure gets one fresh start.
  Result<TaskOutput> RunTask(const Task& task) {
    GRANARY_TRY(CheckWilling());
    Result<TaskOutput> output = Attempt(task, /*skips_cache=*/false);
    if (output || !SendInputs({&task, 1}, /*again=*/true)) return output;
    return Attempt(task, /*skips_cache=*/true);
  }

  std::shared_ptr<Connection> connection_;
  Cas cas_;
  Operations operations_;
  TaskProgram program_;
  RemoteOptions options_;
  std::mutex sending_;

  std::mutex judging_;
  bool has_taken_any_ = false;
  int refusals_ = 0;
  grpc::Status last_refusal_;
};

}  // namespace

std::unique_ptr<Executor> MakeRemoteExecutor(std::shared_ptr<Connection> connection,
                                             const TaskProgram& program,
                                             const RemoteOptions& options) {
  return std::make_unique<RemoteExecutor>(std::move(connection), program, options);
}

}  // namespace granary
