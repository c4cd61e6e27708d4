#include "scheduler/scheduler.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;

// Results are written in bulk, but often enough that a killed build has little to do again.
constexpr auto kWriteInterval = std::chrono::seconds(2);

// The result of one request, which is a whole job or a stage.
struct KnownResult {
  CachedResult result;
  Source source = Source::kLocalHit;
};

// How far one distinct job has come.
struct JobState {
  const Job* job;
  SizedDigest key;
  size_t steps_done = 0;
  const KnownResult* latest = nullptr;  // The result of its last step so far.
  double seconds = 0;
  std::vector<JobStageRun> runs;
  bool is_done = false;
  std::optional<Error> error;
};

// A request that some jobs need next: a stage, or the whole of a job that has none.
struct Step {
  SizedDigest key;
  std::string request;
  std::vector<JobState*> jobs;  // The costliest first.
};

std::string NextRequest(const JobState& state) {
  if (state.job->stages.empty()) return state.job->request;
  std::string_view previous_result;
  if (state.latest != nullptr) previous_result = state.latest->result.bytes;
  return state.job->stages[state.steps_done].request(previous_result);
}

}  // namespace

// The state of one Run. The unfinished jobs advance together, a stage per round, so that the number
// of lookups does not grow with the number of jobs.
class Scheduler::Call {
 public:
  Call(Scheduler& scheduler, const std::vector<Job>& jobs, Executor::Next after_failure,
       OnProgress progress)
      : scheduler_(scheduler),
        jobs_(jobs),
        after_failure_(after_failure),
        progress_(std::move(progress)) {
    for (const Job& job : jobs) {
      const SizedDigest key = SizedDigest::Of(job.request);
      const auto [position, is_new] = states_.try_emplace(key, JobState{&job, key});
      in_job_order_.push_back(&position->second);
      if (is_new) unfinished_.push_back(&position->second);
    }
    std::ranges::stable_sort(unfinished_, std::greater(),
                             [](const JobState* state) { return state->job->cost; });
  }

  Result<std::vector<Result<Outcome>>> Run() {
    FindWholeResults();
    Status status = AskFarm();
    while (status && done_ < states_.size()) status = RunRound();
    WriteResults();
    GRANARY_TRY(status);
    GRANARY_TRY(upload_status_);

    std::vector<Result<Outcome>> outcomes;
    outcomes.reserve(jobs_.size());
    for (size_t i = 0; i < jobs_.size(); ++i) {
      const JobState& state = *in_job_order_[i];
      if (state.error) {
        outcomes.emplace_back(Fail("{}: {}", jobs_[i].label, state.error->message));
      } else {
        outcomes.emplace_back(
            Outcome{state.latest->result.bytes, state.latest->source, state.seconds, state.runs});
      }
    }
    return outcomes;
  }

 private:
  template <typename Work>
  std::invoke_result_t<Work> Measure(std::string_view name, Work work) {
    return scheduler_.timeline_.Measure("driver", name, work);
  }

  // Adds a span for a task that has just ended.
  void AddToTimeline(std::string_view track, std::string_view name, double seconds) {
    scheduler_.timeline_.Add(
        track, name, std::chrono::round<Clock::duration>(std::chrono::duration<double>(seconds)));
  }

  void FindWholeResults() {
    LookUp(unfinished_, [](const JobState* state) { return state->key; });
    for (JobState* state : unfinished_) {
      const auto found = known_.find(state->key);
      if (found != known_.end()) Finish(*state, found->second);
    }
    ReportProgress();
  }

  Status AskFarm() {
    std::erase_if(unfinished_, [](const JobState* state) { return state->is_done; });
    std::vector<const Job*> jobs;
    jobs.reserve(unfinished_.size());
    for (const JobState* state : unfinished_) jobs.push_back(state->job);
    const auto on_found = [&](size_t index, Outcome outcome) {
      JobState& state = *unfinished_[index];
      if (scheduler_.farm_.CacheLacks(outcome.source))
        to_upload_.push_back({state.key, {outcome.result, outcome.seconds}});
      if (!IsHit(outcome.source)) AddToTimeline("farm", state.job->label, outcome.seconds);
      Finish(state,
             Remember(state.key, {{std::move(outcome.result), outcome.seconds}, outcome.source}));
      ReportProgress();
      WritePeriodically();
    };
    const auto on_failed = [&](size_t index, const Error& error) {
      return FailJobs({unfinished_[index]}, error);
    };
    GRANARY_TRY(scheduler_.timeline_.Measure("network", "ask the farm", [&] {
      return scheduler_.farm_.Obtain(jobs, on_found, on_failed);
    }));
    return CheckFailures();
  }

  Executor::Next FailJobs(const std::vector<JobState*>& states, const Error& error) {
    for (JobState* state : states) {
      state->error = error;
      state->is_done = true;
      ++done_;
    }
    ReportProgress();
    return after_failure_;
  }

  // Reports the failed job that was first to start rather than to end, so that the message does not
  // depend on timing.
  Status CheckFailures() const {
    if (after_failure_ == Executor::Next::kContinue) return {};
    for (const JobState* state : unfinished_) {
      if (state->error) return Fail("{}: {}", state->job->label, state->error->message);
    }
    return {};
  }

  void Finish(JobState& state, const KnownResult& whole) {
    state.latest = &whole;
    state.seconds = whole.result.seconds;
    state.is_done = true;
    ++done_;
  }

  const KnownResult& Remember(const SizedDigest& key, KnownResult known) {
    to_store_.push_back({key, known.result});
    return known_.emplace(key, std::move(known)).first->second;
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
    Execute(misses);
    return CheckFailures();
  }

  // Returns the distinct requests that the unfinished jobs need next, the costliest first.
  std::vector<Step> NextSteps() {
    std::erase_if(unfinished_, [](const JobState* state) { return state->is_done; });
    std::vector<Step> steps;
    std::map<SizedDigest, size_t> positions;
    for (JobState* state : unfinished_) {
      std::string request = NextRequest(*state);
      const SizedDigest key = SizedDigest::Of(request);
      const auto [position, is_new] = positions.try_emplace(key, steps.size());
      if (is_new) steps.push_back({key, std::move(request)});
      steps[position->second].jobs.push_back(state);
    }
    return steps;
  }

  void Execute(const std::vector<const Step*>& steps) {
    if (steps.empty()) return;
    if (scheduler_.pool_ == nullptr) {
      for (const Step* step : steps)
        FailJobs(step->jobs, {"no cache has it, and nothing may be compiled locally"});
      return;
    }
    std::vector<std::string_view> requests;
    requests.reserve(steps.size());
    for (const Step* step : steps) requests.emplace_back(step->request);

    scheduler_.pool_->Run(requests, [&](size_t index, Result<TaskOutput> output) {
      const Step& step = *steps[index];
      if (!output) return FailJobs(step.jobs, output.error());
      NoteRun(*step.jobs.front(), output->seconds);
      Remember(step.key, {{std::move(output->bytes), output->seconds}, Source::kCompiledLocally});
      Advance(step);
      WritePeriodically();
      return Executor::Next::kContinue;
    });
  }

  void NoteRun(JobState& state, double seconds) {
    if (state.job->stages.empty()) return AddToTimeline("task", state.job->label, seconds);
    const std::string_view stage = state.job->stages[state.steps_done].name;
    state.runs.push_back({std::string(stage), seconds});
    AddToTimeline("task", Format("{}: {}", stage, state.job->label), seconds);
  }

  // Hands the step's result, which is now known, to the jobs that waited for it.
  void Advance(const Step& step) {
    const KnownResult& known = known_.at(step.key);
    for (JobState* state : step.jobs) {
      state->latest = &known;
      state->seconds += known.result.seconds;
      if (++state->steps_done < state->job->stages.size()) continue;
      to_upload_.push_back({state->key, {known.result.bytes, state->seconds}});
      if (state->key != step.key) to_store_.push_back(to_upload_.back());
      state->is_done = true;
      ++done_;
      ReportProgress();
    }
  }

  // Adds to `known_` what the cache holds for these items. No key is asked for twice.
  template <typename Item, typename KeyOf>
  void LookUp(const std::vector<Item>& items, KeyOf key_of) {
    if (scheduler_.store_ == nullptr) return;
    std::vector<SizedDigest> keys;
    for (const Item& item : items) {
      if (looked_up_.insert(key_of(item)).second) keys.push_back(key_of(item));
    }
    if (keys.empty()) return;
    auto answers = Measure("look up", [&] { return scheduler_.store_->LookUp(keys); });
    if (!answers) {
      scheduler_.DisableStore(answers.error());
      return;
    }
    for (size_t i = 0; i < keys.size(); ++i) {
      if (auto& answer = answers->at(i)) known_.emplace(keys[i], KnownResult{*std::move(answer)});
    }
  }

  void WritePeriodically() {
    if (Clock::now() - last_write_ > kWriteInterval) WriteResults();
  }

  void WriteResults() {
    if (scheduler_.store_ != nullptr && scheduler_.writes_store_ && !to_store_.empty()) {
      const Status status = Measure("store", [&] { return scheduler_.store_->Write(to_store_); });
      if (!status) scheduler_.DisableStore(status.error());
    }
    if (upload_status_ && !to_upload_.empty()) {
      upload_status_ = scheduler_.timeline_.Measure(
          "network", "upload", [&] { return scheduler_.farm_.Upload(to_upload_); });
    }
    to_store_.clear();
    to_upload_.clear();
    last_write_ = Clock::now();
  }

  void ReportProgress() const {
    if (progress_) progress_(done_, states_.size());
  }

  Scheduler& scheduler_;
  const std::vector<Job>& jobs_;
  Executor::Next after_failure_;
  OnProgress progress_;
  std::map<SizedDigest, JobState> states_;
  std::vector<const JobState*> in_job_order_;
  std::vector<JobState*> unfinished_;  // The costliest first.
  size_t done_ = 0;

  std::map<SizedDigest, KnownResult> known_;
  std::set<SizedDigest> looked_up_;
  std::vector<CacheEntry> to_store_;
  std::vector<CacheEntry> to_upload_;  // Whole jobs that the farm lacks.
  Status upload_status_;
  Clock::time_point last_write_ = Clock::now();
};

Scheduler::Scheduler(const Backends& backends, SchedulerCallbacks callbacks)
    : callbacks_(std::move(callbacks)),
      store_(backends.store),
      writes_store_(backends.writes_store),
      farm_(backends.farm, callbacks_.warn),
      pool_(backends.pool) {}

Result<std::vector<Outcome>> Scheduler::Run(const std::vector<Job>& jobs) {
  std::vector<Result<Outcome>> results =
      GRANARY_TRY(Call(*this, jobs, Executor::Next::kStop, callbacks_.progress).Run());
  std::vector<Outcome> outcomes;
  outcomes.reserve(results.size());
  for (Result<Outcome>& result : results) outcomes.push_back(Must(std::move(result)));
  return outcomes;
}

Result<std::vector<Result<Outcome>>> Scheduler::RunEach(const std::vector<Job>& jobs,
                                                        const OnProgress& progress) {
  return Call(*this, jobs, Executor::Next::kContinue, progress).Run();
}

void Scheduler::DisableStore(const Error& error) {
  store_ = nullptr;
  if (callbacks_.warn) callbacks_.warn(Format("{}; continuing without the cache", error.message));
}

}  // namespace granary
