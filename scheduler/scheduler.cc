#include "scheduler/scheduler.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "support/digest.h"

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;

// Results are written in bulk, but often enough that a killed build has little to do again.
constexpr auto kWriteInterval = std::chrono::seconds(2);

// The result of one request, whole or stage.
struct Known {
  CachedResult result;
  bool ran = false;  // In this call.
};

// How far one distinct job has come.
struct JobState {
  const Job* job;
  Digest key;
  size_t steps_done = 0;
  const Known* latest = nullptr;  // The result of its last step so far.
  double seconds = 0;
  bool is_done = false;
};

// A request that some jobs need next: a stage, or the whole of a job that has none.
struct Step {
  Digest key;
  std::string request;
  std::vector<JobState*> jobs;  // The costliest first.
};

std::string NextRequest(const JobState& state) {
  if (state.job->stages.empty()) return state.job->request;
  std::string_view previous_result;
  if (state.latest != nullptr) previous_result = state.latest->result.bytes;
  return state.job->stages[state.steps_done](previous_result);
}

}  // namespace

// The state of one Run. The unfinished jobs advance together, a stage per round, so that the number
// of lookups does not grow with the number of jobs.
class Scheduler::Call {
 public:
  Call(Scheduler& scheduler, const std::vector<Job>& jobs) : scheduler_(scheduler) {
    for (const Job& job : jobs) {
      const Digest key = Sha256(job.request);
      const auto [position, is_new] = states_.try_emplace(key, JobState{&job, key});
      in_job_order_.push_back(&position->second);
      if (is_new) unfinished_.push_back(&position->second);
    }
    std::ranges::stable_sort(unfinished_, std::greater(),
                             [](const JobState* state) { return state->job->cost; });
  }

  Result<std::vector<Outcome>> Run() {
    FindWholeResults();
    Status status;
    while (status && done_ < states_.size()) status = RunRound();
    WriteResults();
    GRANARY_TRY(status);

    std::vector<Outcome> outcomes;
    outcomes.reserve(in_job_order_.size());
    for (const JobState* state : in_job_order_) {
      const Source source = state->latest->ran ? Source::kCompiledLocally : Source::kLocalHit;
      outcomes.push_back({state->latest->result.bytes, source, state->seconds});
    }
    return outcomes;
  }

 private:
  void FindWholeResults() {
    LookUp(unfinished_, [](const JobState* state) { return state->key; });
    for (JobState* state : unfinished_) {
      const auto found = known_.find(state->key);
      if (found == known_.end()) continue;
      state->latest = &found->second;
      state->seconds = found->second.result.seconds;
      state->is_done = true;
      ++done_;
    }
    ReportProgress();
  }

  Status RunRound() {
    const std::vector<Step> steps = NextSteps();
    LookUp(steps, [](const Step& step) { return step.key; });
    std::vector<const Step*> misses;
    for (const Step& step : steps) {
      if (known_.contains(step.key)) {
        Advance(step);
      } else {
        misses.push_back(&step);
      }
    }
    return Execute(misses);
  }

  // Distinct, and the costliest first.
  std::vector<Step> NextSteps() {
    std::erase_if(unfinished_, [](const JobState* state) { return state->is_done; });
    std::vector<Step> steps;
    std::map<Digest, size_t> positions;
    for (JobState* state : unfinished_) {
      std::string request = NextRequest(*state);
      const Digest key = Sha256(request);
      const auto [position, is_new] = positions.try_emplace(key, steps.size());
      if (is_new) steps.push_back({key, std::move(request)});
      steps[position->second].jobs.push_back(state);
    }
    return steps;
  }

  Status Execute(const std::vector<const Step*>& steps) {
    std::vector<std::string_view> requests;
    requests.reserve(steps.size());
    for (const Step* step : steps) requests.emplace_back(step->request);

    std::map<size_t, Error> failures;
    scheduler_.executor_.Run(requests, [&](size_t index, Result<TaskOutput> output) {
      if (!output) {
        failures.emplace(index, std::move(output).error());
        return Executor::Next::kStop;
      }
      const Step& step = *steps[index];
      CachedResult result{std::move(output->bytes), output->seconds};
      unwritten_.push_back({step.key, result});
      known_.emplace(step.key, Known{std::move(result), /*ran=*/true});
      Advance(step);
      if (Clock::now() - last_write_ > kWriteInterval) WriteResults();
      return Executor::Next::kContinue;
    });
    if (failures.empty()) return {};
    // The first to start, not the first to end, so that the message does not depend on timing.
    const auto& [index, error] = *failures.begin();
    return Fail("{}: {}", steps[index]->jobs.front()->job->label, error.message);
  }

  // Hands the step's result, which is now known, to the jobs that waited for it.
  void Advance(const Step& step) {
    const Known& known = known_.at(step.key);
    for (JobState* state : step.jobs) {
      state->latest = &known;
      state->seconds += known.result.seconds;
      if (++state->steps_done < state->job->stages.size()) continue;
      if (state->key != step.key) {
        unwritten_.push_back({state->key, {known.result.bytes, state->seconds}});
      }
      state->is_done = true;
      ++done_;
      ReportProgress();
    }
  }

  // Adds to `known_` what the cache holds for these items. No key is asked for twice.
  template <typename Item, typename KeyOf>
  void LookUp(const std::vector<Item>& items, KeyOf key_of) {
    if (scheduler_.cache_ == nullptr) return;
    std::vector<Digest> keys;
    for (const Item& item : items) {
      if (looked_up_.insert(key_of(item)).second) keys.push_back(key_of(item));
    }
    if (keys.empty()) return;
    auto answers = scheduler_.cache_->LookUp(keys);
    if (!answers) {
      scheduler_.GiveUpCache(answers.error());
      return;
    }
    for (size_t i = 0; i < keys.size(); ++i) {
      if (auto& answer = answers->at(i)) known_.emplace(keys[i], Known{*std::move(answer)});
    }
  }

  void WriteResults() {
    if (scheduler_.cache_ != nullptr && !unwritten_.empty()) {
      const Status status = scheduler_.cache_->Write(unwritten_);
      if (!status) scheduler_.GiveUpCache(status.error());
    }
    unwritten_.clear();
    last_write_ = Clock::now();
  }

  void ReportProgress() const {
    if (scheduler_.callbacks_.progress) scheduler_.callbacks_.progress(done_, states_.size());
  }

  Scheduler& scheduler_;
  std::map<Digest, JobState> states_;
  std::vector<const JobState*> in_job_order_;
  std::vector<JobState*> unfinished_;  // The costliest first.
  size_t done_ = 0;

  std::map<Digest, Known> known_;
  std::set<Digest> looked_up_;
  std::vector<CacheEntry> unwritten_;
  Clock::time_point last_write_ = Clock::now();
};

Scheduler::Scheduler(Executor& executor, Cache* cache, SchedulerCallbacks callbacks)
    : executor_(executor), cache_(cache), callbacks_(std::move(callbacks)) {}

Result<std::vector<Outcome>> Scheduler::Run(const std::vector<Job>& jobs) {
  return Call(*this, jobs).Run();
}

void Scheduler::GiveUpCache(const Error& error) {
  cache_ = nullptr;
  if (callbacks_.warn) callbacks_.warn(Format("{}; continuing without the cache", error.message));
}

}  // namespace granary
