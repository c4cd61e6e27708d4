#include "remote/server/execution_queue.h"

#include <grpcpp/support/status_code_enum.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string_view>
#include <utility>

#include "remote/protocol.h"
#include "support/interrupt.h"

namespace granary {
namespace {

constexpr std::chrono::milliseconds kStopPoll{50};
constexpr size_t kMaxOperations = 100'000;
// This many ended operations are kept, for clients whose stream broke just before the end.
constexpr size_t kEndsRemembered = 4096;

constexpr std::string_view kStopping = "the server is stopping";

reapi::ExecuteResponse Failure(grpc::StatusCode code, std::string_view message) {
  reapi::ExecuteResponse response;
  response.mutable_status()->set_code(code);
  response.mutable_status()->set_message(message);
  return response;
}

// Runs the task, polling `should_stop`. If that returns true, ends the task and returns nothing.
std::optional<Result<TaskOutput>> RunUnlessStopped(Executor& executor, std::string_view request,
                                                   const std::function<bool()>& should_stop) {
  const std::stop_source stop;
  const std::jthread watchdog([&](const std::stop_token& done) {
    while (SleepUnlessStopped(kStopPoll, done)) {
      if (should_stop()) stop.request_stop();
    }
  });
  Result<TaskOutput> output = executor.Run(request, stop.get_token());
  if (stop.stop_requested()) return std::nullopt;
  return output;
}

}  // namespace

std::string NewOperationName() {
  std::random_device random;
  return Format("operations/{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

ExecutionQueue::ExecutionQueue(const Storage& storage, int jobs,
                               const std::function<std::unique_ptr<Executor>()>& make_executor)
    : storage_(storage) {
  for (int job = 0; job < jobs; ++job)
    workers_.emplace_back([this, make_executor] {
      Work(*(make_executor ? make_executor() : storage_.program().MakePool(1)));
    });
}

Status ExecutionQueue::Submit(const std::string& name, const QueuedTask& task, OnEnd on_end) {
  const std::lock_guard lock(mutex_);
  GRANARY_TRY(CheckRoom(1));
  Enqueue(name, task, std::move(on_end));
  return {};
}

Status ExecutionQueue::SubmitBundle(const std::string& name, const SizedDigest& action,
                                    std::span<const QueuedTask> tasks, BundleCallbacks callbacks,
                                    OnEnd on_end) {
  const auto shared = std::make_shared<BundleCallbacks>(std::move(callbacks));
  const auto unfinished = std::make_shared<std::atomic<size_t>>(tasks.size());
  const std::lock_guard lock(mutex_);
  GRANARY_TRY(CheckRoom(tasks.size()));
  Operation& bundle = operations_[name] = {.action = action, .watchers = {std::move(on_end)}};
  for (size_t i = 0; i < tasks.size(); ++i) {
    Enqueue(bundle.parts.emplace_back(Format("{}/{}", name, i)), tasks[i],
            [=, this](const reapi::ExecuteResponse& response) {
              shared->on_task_end(i, response);
              if (--*unfinished == 0) EndBundle(name, shared->combine());
            });
  }
  return {};
}

void ExecutionQueue::EndBundle(const std::string& name, const reapi::ExecuteResponse& response) {
  Callbacks callbacks;
  {
    const std::lock_guard lock(mutex_);
    End(name, response, callbacks);
  }
  for (const auto& callback : callbacks) callback();
}

Status ExecutionQueue::CheckRoom(size_t tasks) const {
  if (has_stopped_) return Fail("{}", kStopping);
  if (std::max(operations_.size(), waiting_.size()) + tasks > kMaxOperations)
    return Fail("the server's queue is full");
  return {};
}

void ExecutionQueue::Enqueue(const std::string& name, const QueuedTask& task, OnEnd on_end) {
  Operation& operation = operations_[name];
  operation.action = task.action;
  operation.watchers.push_back(std::move(on_end));
  if (const auto shared = in_flight_.find(task.action); shared != in_flight_.end()) {
    operation.run = shared->second;
    operation.run->task.skips_cache |= task.skips_cache;
    operation.is_hit = !task.skips_cache;
  } else {
    operation.run = waiting_.emplace_back(std::make_shared<Run>());
    operation.run->task = task;
    // The API forbids merging actions that may not be cached.
    if (task.is_cacheable) in_flight_[task.action] = operation.run;
    changed_.notify_one();
  }
  operation.run->operations.insert(name);
}

std::optional<SizedDigest> ExecutionQueue::Watch(const std::string& name, OnEnd on_end) {
  std::unique_lock lock(mutex_);
  const auto found = operations_.find(name);
  if (found == operations_.end()) return std::nullopt;
  if (!found->second.has_ended) {
    found->second.watchers.push_back(std::move(on_end));
    return found->second.action;
  }
  const Operation ended = found->second;
  lock.unlock();
  on_end(ended.response);
  return ended.action;
}

bool ExecutionQueue::Cancel(const std::string& name) {
  Callbacks callbacks;
  std::unique_lock lock(mutex_);
  const bool is_known = Cancel(name, callbacks);
  lock.unlock();
  for (const auto& callback : callbacks) callback();
  return is_known;
}

// A bundle ends when its tasks have.
bool ExecutionQueue::Cancel(const std::string& name, Callbacks& callbacks) {
  const auto found = operations_.find(name);
  if (found == operations_.end()) return false;
  const std::shared_ptr<Run> run = found->second.run;
  for (const std::string& part : std::exchange(found->second.parts, {})) Cancel(part, callbacks);
  if (!run) return true;
  End(name, Failure(grpc::CANCELLED, "the operation was cancelled"), callbacks);
  run->operations.erase(name);
  if (run->operations.empty()) {
    run->is_cancelled = true;
    Retire(*run);
  }
  return true;
}

size_t ExecutionQueue::Depth() const {
  const std::lock_guard lock(mutex_);
  return waiting_.size();
}

void ExecutionQueue::Stop(std::chrono::milliseconds grace) {
  std::deque<std::shared_ptr<Run>> never_started;
  {
    const std::lock_guard lock(mutex_);
    has_stopped_ = true;
    kill_time_ = Clock::now() + grace;
    never_started.swap(waiting_);
  }
  changed_.notify_all();
  for (const auto& run : never_started) Finish(*run, Failure(grpc::UNAVAILABLE, kStopping));
  workers_.clear();
}

void ExecutionQueue::Work(Executor& executor) {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return has_stopped_ || !waiting_.empty(); });
    if (has_stopped_) return;
    const std::shared_ptr<Run> run = std::move(waiting_.front());
    waiting_.pop_front();
    const QueuedTask task = run->task;
    lock.unlock();
    if (!run->is_cancelled) Finish(*run, Perform(task, *run, executor));
  }
}

reapi::ExecuteResponse ExecutionQueue::Perform(const QueuedTask& task, const Run& run,
                                               Executor& executor) const {
  reapi::ExecuteResponse response;
  // It missed when it was submitted, but an earlier run may just have been ending.
  if (auto cached = task.skips_cache ? std::nullopt : storage_.FindResult(task.action)) {
    *response.mutable_result() = *std::move(cached);
    response.set_cached_result(true);
    return response;
  }
  const std::optional<std::string> request = storage_.ReadBlob(task.request);
  if (!request) {
    *response.mutable_status() = MissingInputs({&task.request, 1});
    return response;
  }

  const Clock::time_point deadline = Clock::now() + task.timeout;
  std::optional<Result<TaskOutput>> ended = RunUnlessStopped(executor, *request, [&] {
    return run.is_cancelled || Clock::now() > std::min(deadline, kill_time_.load());
  });
  if (!ended) {
    return Clock::now() > deadline ? Failure(grpc::DEADLINE_EXCEEDED, "the task ran out of time")
                                   : Failure(grpc::UNAVAILABLE, kStopping);
  }
  Result<TaskOutput>& output = *ended;
  if (!output) {
    response.mutable_result()->set_exit_code(1);
    response.mutable_result()->set_stderr_raw(output.error().message + "\n");
    return response;
  }

  const SizedDigest digest = SizedDigest::Of(output->bytes);
  if (digest.size > storage_.MaxBlobBytes())
    return Failure(grpc::FAILED_PRECONDITION, "the result is too large for the server's store");
  *response.mutable_result() = MakeResult(digest, output->cpu_seconds);
  // Store it under the action and never under the request's own key, since the request may name a
  // build other than the one that ran it.
  RowBatch rows;
  rows.AddBlob(digest, std::move(output->bytes));
  if (task.is_cacheable) rows.AddResult(task.action, response.result());
  if (!storage_.Write(rows))
    return Failure(grpc::RESOURCE_EXHAUSTED, "the server cannot write to its store");
  return response;
}

void ExecutionQueue::Finish(Run& run, const reapi::ExecuteResponse& response) {
  Callbacks callbacks;
  {
    const std::lock_guard lock(mutex_);
    Retire(run);
    for (const std::string& name : std::exchange(run.operations, {}))
      End(name, response, callbacks);
  }
  for (const auto& callback : callbacks) callback();
}

void ExecutionQueue::End(const std::string& name, const reapi::ExecuteResponse& response,
                         Callbacks& callbacks) {
  Operation& operation = operations_.at(name);
  operation.has_ended = true;
  operation.run.reset();
  operation.parts.clear();
  operation.response = response;
  if (operation.is_hit && !response.result().output_files().empty())
    operation.response.set_cached_result(true);
  for (OnEnd& watcher : std::exchange(operation.watchers, {}))
    callbacks.emplace_back(std::bind_front(std::move(watcher), operation.response));

  ended_.push_back(name);
  if (ended_.size() <= kEndsRemembered) return;
  operations_.erase(ended_.front());
  ended_.pop_front();
}

void ExecutionQueue::Retire(const Run& run) {
  const auto found = in_flight_.find(run.task.action);
  if (found != in_flight_.end() && found->second.get() == &run) in_flight_.erase(found);
}

}  // namespace granary
