#include "compiler/tune/farm_measurer.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "scheduler/scheduler.h"
#include "support/interrupt.h"

namespace granary {
namespace {

constexpr size_t kLeastWidth = 4;
// A round may wait behind this many others.
constexpr double kRoundsOfPatience = 2 * kLeastWidth;

}  // namespace

FarmMeasurer::FarmMeasurer(BundleExecutor& farm, std::string processor, size_t most_at_once,
                           Seconds patience)
    : farm_(farm),
      processor_(std::move(processor)),
      most_at_once_(most_at_once),
      patience_(patience) {}

size_t FarmMeasurer::Width() const {
  const std::lock_guard lock(mutex_);
  return std::min(std::max(2 * workers_.size(), kLeastWidth), most_at_once_);
}

bool FarmMeasurer::HasAnswered() const {
  const std::lock_guard lock(mutex_);
  return !workers_.empty();
}

Result<RoundResult> FarmMeasurer::Send(const Round& round, const std::stop_token& stop) {
  std::stop_source give_up;
  const std::stop_callback on_stop(stop, [&] { give_up.request_stop(); });
  const auto start = std::chrono::steady_clock::now();
  const auto time_left = [&] {
    const std::lock_guard lock(mutex_);
    return std::min(round.limit, patience_ + (kRoundsOfPatience * longest_)) -
           (std::chrono::steady_clock::now() - start);
  };
  const std::jthread timer([&](const std::stop_token& done) {
    while (time_left() > Seconds(0)) {
      if (!SleepUnlessStopped(time_left(), done)) return;
    }
    give_up.request_stop();
  });
  const std::string request = Encode(round, processor_);
  const std::string_view requests[] = {request};
  const Result<BundleExecutor::Answer> answer = farm_.Run(requests, give_up.get_token(), [] {});
  if (!answer && give_up.stop_requested())
    return Fail("no worker that measures '{}' answered in time", processor_);
  // Calls fail at once during an outage, which would use up every kernel's chances in a moment.
  if (!answer && HasAnswered()) SleepUnlessStopped(patience_, give_up.get_token());
  const RemoteOutputs outputs = GRANARY_TRY(answer).outputs;
  return DecodeRoundResult(GRANARY_TRY(outputs.front()).bytes, round);
}

Result<RoundResult> FarmMeasurer::Run(const Round& round, const std::stop_token& stop) {
  Result<RoundResult> result = Send(round, stop);
  if (!result) return RoundResult{.problem = result.error().message};
  const std::lock_guard lock(mutex_);
  workers_.insert(result->worker);
  longest_ = std::max(longest_, result->length);
  return result;
}

MeasuringExecutor::MeasuringExecutor(std::unique_ptr<Executor> pool, std::string build_id,
                                     const std::filesystem::path& measure_program,
                                     std::string processor, std::string name)
    : pool_(std::move(pool)),
      build_id_(std::move(build_id)),
      runner_(measure_program),
      processor_(std::move(processor)),
      name_(std::move(name)) {}

Result<TaskOutput> MeasuringExecutor::Run(std::string_view request, const std::stop_token& stop) {
  if (!IsRound(request)) return pool_->Run(request, stop);
  const Round round = GRANARY_TRY(DecodeRound(request, processor_));
  // A scheduler remembers its results, so each round has its own.
  Scheduler scheduler({.pool = pool_.get()});
  RoundResult result =
      GRANARY_TRY(LocalMeasurer({scheduler, *pool_, build_id_}, runner_).Run(round, stop));
  result.worker = name_;
  return TaskOutput{Encode(result), result.length.count(), result.length.count()};
}

}  // namespace granary
