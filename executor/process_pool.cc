#include "executor/process_pool.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace granary {
namespace {

struct RunningTask {
  size_t index;
  std::unique_ptr<TaskProcess> process;
};

// Waits for any of the tasks to end, and removes it.
RunningTask TakeEnded(std::vector<RunningTask>& running) {
  std::vector<pollfd> channels;
  channels.reserve(running.size());
  for (const RunningTask& task : running) {
    channels.push_back({.fd = task.process->Channel(), .events = POLLIN});
  }
  while (poll(channels.data(), channels.size(), -1) < 0) GRANARY_CHECK(errno == EINTR);

  const auto ready = std::ranges::find_if(channels, &pollfd::revents);
  const auto position = running.begin() + (ready - channels.begin());
  RunningTask task = std::move(*position);
  running.erase(position);
  return task;
}

}  // namespace

ProcessPool::ProcessPool(std::filesystem::path program, int max_processes,
                         std::vector<std::string> arguments, ProgramChecks checks)
    : program_(std::move(program)),
      arguments_(std::move(arguments)),
      checks_(std::move(checks)),
      max_processes_(max_processes) {
  GRANARY_CHECK(max_processes > 0);
}

ProcessPool::~ProcessPool() = default;

void ProcessPool::Run(std::span<const std::string_view> requests, const OnDone& on_done) {
  std::vector<RunningTask> running;
  size_t started = 0;
  size_t to_start = requests.size();
  const auto report = [&](size_t index, Result<TaskOutput> output) {
    if (on_done(index, std::move(output)) == Next::kStop) to_start = started;
  };

  while (started < to_start || !running.empty()) {
    if (started < to_start && running.size() < max_processes_) {
      const size_t index = started++;
      if (auto process = Start(requests[index])) {
        running.push_back({index, *std::move(process)});
      } else {
        report(index, std::unexpected(process.error()));
      }
    } else {
      RunningTask task = TakeEnded(running);
      report(task.index, task.process->FinishTask());
      idle_.push_back(std::move(task.process));
    }
  }
}

Result<std::unique_ptr<TaskProcess>> ProcessPool::Start(std::string_view request) {
  while (!idle_.empty() && !idle_.back()->IsAlive()) idle_.pop_back();
  if (idle_.empty()) {
    idle_.push_back(GRANARY_TRY(
        TaskProcess::Spawn(program_, arguments_, ChildProcess::Environment::kEmpty, checks_)));
  }
  std::unique_ptr<TaskProcess> process = std::move(idle_.back());
  idle_.pop_back();
  GRANARY_TRY(process->StartTask(request));
  return process;
}

}  // namespace granary
