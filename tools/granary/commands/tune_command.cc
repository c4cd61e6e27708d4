#include "tools/granary/commands/tune_command.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <thread>
#include <tuple>

#include "compiler/tune/cost/plug_in.h"
#include "compiler/tune/farm_measurer.h"
#include "compiler/tune/shared_records.h"
#include "compiler/tune/tune.h"
#include "support/descriptor.h"
#include "support/file.h"
#include "support/interrupt.h"
#include "support/output_guard.h"
#include "support/printable.h"
#include "tools/granary/commands/algorithm_trial.h"
#include "tools/granary/commands/record_trial.h"
#include "tools/granary/commands/tuned_models.h"

namespace granary {
namespace {

// At most this much of the time goes to choosing algorithms, and this much is kept for timing the
// whole models.
constexpr double kAlgorithmShare = 0.2;
constexpr double kWholeModelShare = 0.15;

// Starts a watchdog that exits the process at `limit`. The tuner stops earlier by itself unless a
// large model, a farm or a plug-in keeps it waiting. Files are replaced atomically, so exiting at
// any moment is safe.
std::jthread EndProcessAt(Deadline limit) {
  return std::jthread([limit](const std::stop_token& stop) {
    if (!SleepUnlessStopped(limit - std::chrono::steady_clock::now(), stop)) return;
    PrintWarning("the time ran out in the middle of a step; the records so far are kept");
    std::_Exit(EXIT_SUCCESS);
  });
}

// Call this before the records and the cost model are read. Reading would note them as inputs, and
// they are meant to be replaced.
Status GuardOutputs(const TuneOptions& options, const std::vector<ListedModel>& models) {
  std::ignore = options.ReadBoundInputs();
  if (!options.models.empty()) std::ignore = options.Programs();
  for (const ListedModel& model : models) {
    NoteModelFiles(model.path);
    std::ignore = model.ReadBoundInputs();
  }
  if (options.cost_model != "trees" && options.cost_model != "random")
    NoteInput(options.cost_model);
  for (const std::filesystem::path& path : options.merged_files) {
    // Merging the records into themselves loses none.
    if (std::error_code absent; !std::filesystem::equivalent(path, options.output, absent))
      NoteInput(path);
  }
  OutputGuard guard;
  for (const std::filesystem::path& path : {options.output, options.cost_model_file, options.log})
    GRANARY_TRY(guard.Claim(path));
  return {};
}

Status MergeFiles(const TuneOptions& options) {
  TuningRecords others;
  for (const std::filesystem::path& path : options.merged_files)
    Merge(GRANARY_TRY(ReadRecords(path)), others);
  const TuningRecords all = GRANARY_TRY(
      UpdateRecords(options.output, [&](TuningRecords& records) { Merge(others, records); }));
  std::set<std::string> processors;
  for (const auto& [key, record] : all) processors.insert(record.processor);
  if (processors.size() > 1) {
    PrintWarning(Format("{} now has records from both '{}' and '{}'", options.output.string(),
                        *processors.begin(), *processors.rbegin()));
  }
  return PrintResult(Format("{}: {} records\n", options.output.string(), all.size()));
}

// A plug-in is known by its file's name, wherever that lies.
std::string CostModelName(const TuneOptions& options) {
  return std::filesystem::path(options.cost_model).filename().string();
}

Result<std::unique_ptr<CostModel>> StartCostModel(const TuneOptions& options) {
  std::unique_ptr<CostModel> model =
      options.cost_model == "random"
          ? MakeRandomModel(options.seed)
          : GRANARY_TRY(StartPlugIn(options.cost_model == "trees"
                                        ? InstalledProgram("granary-trees")
                                        : std::filesystem::path(options.cost_model)));
  const std::filesystem::path& file = options.cost_model_file;
  if (file.empty()) return model;
  GRANARY_TRY(PendingFile::Create(file));  // Fail before training if the file cannot be written.
  if (std::error_code unreadable; std::filesystem::exists(file, unreadable))
    GRANARY_TRY(LoadCostModel(*model, CostModelName(options), file));
  return model;
}

std::string LogLine(const Trial& trial) {
  return nlohmann::ordered_json{{"kernel", trial.kernel.hash},
                                {"choices", trial.candidate.choices},
                                {"speed", trial.speed.value_or(0)},
                                {"features", trial.candidate.features}}
      .dump();
}

struct TuningSummary {
  std::string Text() const {
    const size_t searched = progress.searched.size();
    std::string text =
        Format("{} kernels: {} already recorded{}, {} searched in {} trials, {} improved",
               progress.kernels, progress.already_recorded,
               fetched > 0 ? Format(" ({} by others)", fetched) : "", searched, progress.trials,
               progress.improved - WithdrawnOf(progress.searched));
    if (!algorithms.empty())
      text += Format("; {} of {} convolutions changed algorithm",
                     changed_algorithms - WithdrawnOf(algorithms), algorithms.size());
    if (trial.models > 0) {
      text += Format("; {:.3f}x as fast in {} whole model{}", trial.speedup, trial.models,
                     trial.models == 1 ? "" : "s");
    } else if (searched > 0 && trial.withdrawn.empty()) {
      text += Format("; together {:.3f}x as fast in isolation", progress.speedup);
    }
    if (published > 0) text += Format("; {} published", published);
    const size_t left = progress.kernels - progress.already_recorded - searched;
    return left == 0 ? text : Format("{}; {} left for another run", text, left);
  }

  size_t WithdrawnOf(const std::set<RecordKey>& keys) const {
    return std::ranges::count_if(trial.withdrawn,
                                 [&](const auto& key) { return keys.contains(key); });
  }

  std::set<RecordKey> Measured() const {
    std::set<RecordKey> keys = progress.searched;
    keys.insert_range(algorithms);
    return keys;
  }

  TuningProgress progress;
  std::set<RecordKey> algorithms;  // The choices that were measured.
  size_t changed_algorithms = 0;
  TrialOutcome trial;
  size_t fetched = 0;
  size_t published = 0;
};

// These calls are no build's, so a server leaves them out of its reports.
RemoteOptions UnloggedRemote(const TuneOptions& options) {
  RemoteOptions remote = options.tasks.remote;
  remote.connection.only_inspects = true;
  remote.connection.is_required = options.tasks.remote_required;
  return remote;
}

// Records outlive an upgrade, and suit any pool of workers. So their entries name no platform, and
// this text in place of a task program.
Result<RemoteClient> ConnectToRecords(const TuneOptions& options) {
  RemoteOptions remote = UnloggedRemote(options);
  if (remote.cache_url.empty()) remote.cache_url = remote.executor_url;
  remote.executor_url.clear();
  remote.platform.clear();
  return MakeRemoteClient(remote, {{{}, SizedDigest::Of("granary's shared tuning records, 1")}});
}

Result<RemoteClient> ConnectToWorkers(const TuneOptions& options, const TaskProgram& program) {
  RemoteOptions remote = UnloggedRemote(options);
  remote.platform[std::string(kProcessorProperty)] = options.processor;
  remote.measures = true;
  return MakeRemoteClient(remote, program);
}

class TuneCommand {
 public:
  TuneCommand(const TuneOptions& options, const TaskProgram& program, TunedModels& models,
              TaskRunner& tasks, Deadline deadline)
      : options_(options), program_(program), models_(models), tasks_(tasks), deadline_(deadline) {}

  Status Run(bool is_gpu) && {
    processor_ = options_.processor.empty() ? GRANARY_TRY(runner_.ProcessorName(is_gpu))
                                            : options_.processor;
    sharing_ = GRANARY_TRY(ConnectToRecords(options_));
    if (sharing_.cache)
      shared_.emplace(*sharing_.cache, models_.workloads, processor_, PrintWarning);
    GRANARY_TRY(TakeShared());
    GRANARY_TRY(FollowRecords());

    if (options_.processor.empty()) {
      GRANARY_TRY(MeasureHere(is_gpu));
    } else {
      GRANARY_TRY(MeasureOnFarm());
    }
    for (const RecordKey& key : fetched_)
      summary_.fetched += !options_.again && models_.workloads.kernels.contains(key);

    if (shared_ && !options_.tasks.no_remote_upload) {
      const auto published =
          shared_->Publish(GRANARY_TRY(ReadRecords(options_.output)), summary_.Measured());
      summary_.published = published.value_or(0);
      if (!published) GRANARY_TRY(GoOnAfter(published.error(), "the records are not published"));
    }
    return PrintResult(summary_.Text() + "\n");
  }

 private:
  Status GoOnAfter(const Error& failure, std::string_view consequence) const {
    if (options_.tasks.remote_required) return std::unexpected(failure);
    PrintWarning(Format("{}; {}", failure.message, consequence));
    return {};
  }

  // A record in the file comes first. If the cache fails, it is not asked again.
  Status TakeShared() {
    if (!shared_) return {};
    const Result<TuningRecords> fetched = shared_->Fetch();
    if (!fetched) {
      shared_.reset();
      return GoOnAfter(fetched.error(), "no records are shared");
    }
    GRANARY_TRY(UpdateRecords(options_.output, [&](TuningRecords& records) {
      for (const auto& entry : *fetched) {
        if (records.insert(entry).second) fetched_.insert(entry.first);
      }
    }));
    return {};
  }

  // Another algorithm has other kernels, whose records someone may have published.
  Status FollowRecords() {
    const TuningRecords records = GRANARY_TRY(ReadOrCreateRecords(options_.output));
    return GRANARY_TRY(FollowAlgorithms(records, options_, models_)) ? TakeShared() : Status();
  }

  Status ChooseAlgorithms() {
    const Deadline end =
        std::chrono::steady_clock::now() + Seconds(kAlgorithmShare * options_.seconds);
    summary_.algorithms = GRANARY_TRY(
        TryAlgorithms(models_, processor_, options_, tasks_.scheduler(), std::min(end, deadline_)));
    GRANARY_TRY(FollowRecords());
    for (const RecordKey& key : summary_.algorithms)
      summary_.changed_algorithms += models_.algorithm_records.contains(key);
    return {};
  }

  Status MeasureHere(bool is_gpu) {
    GRANARY_TRY(ChooseAlgorithms());
    const auto linker = program_.MakePool(std::max(options_.tasks.jobs, 1));
    LocalMeasurer measurer({tasks_.scheduler(), *linker, BuildIdOf(program_)}, runner_);
    const Seconds kept(is_gpu ? 0 : kWholeModelShare * options_.seconds);
    GRANARY_TRY(Search(measurer, deadline_ - kept));
    summary_.trial = GRANARY_TRY(
        TryRecordsInModels(models_, summary_.Measured(), options_, tasks_.scheduler(), deadline_));
    return tasks_.scheduler().Flush();
  }

  Status MeasureOnFarm() {
    const RemoteClient farm = GRANARY_TRY(ConnectToWorkers(options_, program_));
    if (!farm.executor) {
      const TuningRecords records = GRANARY_TRY(ReadRecords(options_.output));
      for (const auto& [key, kernel] : models_.workloads.kernels) {
        ++summary_.progress.kernels;
        summary_.progress.already_recorded += records.contains(key);
      }
      return {};
    }
    const RemoteOptions& remote = options_.tasks.remote;
    FarmMeasurer measurer(*farm.executor, processor_, remote.actions_at_once,
                          remote.connection.timeout);
    return Search(measurer, deadline_);
  }

  Status Search(Measurer& measurer, Deadline deadline) {
    const std::unique_ptr<CostModel> cost_model = GRANARY_TRY(StartCostModel(options_));
    std::ofstream log;
    if (!options_.log.empty()) log.open(options_.log, std::ios::app);
    if (!log) return Fail("cannot write {}: {}", options_.log.string(), LastSystemError());

    TuningTools tools{measurer, processor_,        *cost_model,
                      deadline, options_.strategy, options_.seed};
    ProgressBar& bar = tasks_.progress();
    TuningPlan plan{options_.output, options_.again, options_.trials};
    plan.warn = [&](std::string_view message) {
      bar.Erase();
      PrintWarning(message);
    };
    tools.on_trial = [&](const Trial& trial) {
      if (log.is_open()) log << LogLine(trial) << '\n' << std::flush;
      if (trial.speed) return;
      plan.warn(Format("{}: dropped the candidate {}: {}",
                       Printable(models_.workloads.kernels.at(trial.kernel).planned.origin),
                       Print(trial.candidate.choices), trial.speed.error().message));
    };
    plan.on_round = std::bind_front(&TuneCommand::ShowProgress, this);

    summary_.progress = GRANARY_TRY(Tune(models_.workloads, plan, tools));
    bar.Erase();
    if (!options_.cost_model_file.empty() && summary_.progress.trials > 0)
      GRANARY_TRY(SaveCostModel(*cost_model, CostModelName(options_), options_.cost_model_file));
    if (!log) return Fail("cannot write {}", options_.log.string());
    return {};
  }

  void ShowProgress(const TuningProgress& progress, const KernelTuner* winner) const {
    const Seconds left = deadline_ - std::chrono::steady_clock::now();
    const double spent = std::max(options_.seconds - left.count(), 0.0);
    ProgressBar& bar = tasks_.progress();
    if (winner != nullptr) {
      bar.Erase();
      PrintProgress(Format("{:4.0f} s  {:.3f}x in all  {:.3f}x for {}", spent, progress.speedup,
                           winner->record().speedup, Printable(winner->kernel().planned.origin)));
    }
    bar.Show(static_cast<size_t>(spent), options_.seconds,
             Format(" s, {} trials, {:.3f}x", progress.trials, progress.speedup));
  }

  const TuneOptions& options_;
  const TaskProgram& program_;
  TunedModels& models_;
  TaskRunner& tasks_;
  Deadline deadline_;
  Runner runner_{InstalledProgram("granary-measure")};
  std::string processor_;
  RemoteClient sharing_;
  std::optional<SharedRecords> shared_;
  std::set<RecordKey> fetched_;
  TuningSummary summary_;
};

Status TuneModels(const std::vector<ListedModel>& listed, const TuneOptions& options,
                  Deadline deadline) {
  const bool is_gpu = GRANARY_TRY(AreForGpu(listed, options));
  const TaskProgram program =
      GRANARY_TRY(FindPrograms(options.ptxas, is_gpu ? PtxasUse::kRequired : PtxasUse::kNone));
  TunedModels models = GRANARY_TRY(PlanTunedModels(listed, options, program));
  if (const size_t count = models.workloads.unsized.size(); count > 0)
    PrintWarning(Format("data decides the sizes of {} kernels, which is not measured", count));
  const auto tasks = GRANARY_TRY(TaskRunner::Create(options.tasks, program));
  GRANARY_TRY(TuneCommand(options, program, models, *tasks, deadline).Run(is_gpu));
  if (models.failures > 0) return Fail("{} of {} models failed", models.failures, listed.size());
  return {};
}

}  // namespace

Status RunTune(const TuneOptions& options) {
  // Starting and ending a process takes some of the time too.
  const Deadline limit = std::chrono::steady_clock::now() + Seconds(options.seconds - 0.1);
  // Pruning that was cut short would look like success, so it has no limit.
  const std::jthread watchdog = options.prunes ? std::jthread() : EndProcessAt(limit);
  const std::vector<ListedModel> models = GRANARY_TRY(ListTunedModels(options));
  GRANARY_TRY(GuardOutputs(options, models));
  if (!options.merged_files.empty()) GRANARY_TRY(MergeFiles(options));
  if (options.models.empty()) return {};
  if (options.prunes) return PruneRecords(models, options);
  // Keep some time for writing the last records and the cost model.
  const Seconds reserve(std::min(0.05 * options.seconds, 2.0));
  return TuneModels(models, options, limit - reserve);
}

}  // namespace granary
