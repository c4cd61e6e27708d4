#include "tools/granary/commands/tune_command.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>
#include <thread>
#include <tuple>

#include "compiler/driver/model_build.h"
#include "compiler/tune/cost/plug_in.h"
#include "compiler/tune/tune.h"
#include "compiler/tune/workloads.h"
#include "support/descriptor.h"
#include "support/file.h"
#include "support/interrupt.h"
#include "support/output_guard.h"
#include "support/printable.h"

namespace granary {
namespace {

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
Status GuardOutputs(const TuneOptions& options) {
  std::ignore = options.ReadBoundInputs();
  if (!options.models.empty()) std::ignore = options.Programs();
  for (const std::filesystem::path& model : options.models) NoteModelFiles(model);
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

std::string Summary(const TuningProgress& progress) {
  std::string text = Format(
      "{} kernels: {} already recorded, {} searched in {} trials, {} improved", progress.kernels,
      progress.already_recorded, progress.searched, progress.trials, progress.improved);
  if (progress.searched > 0) text += Format("; together {:.3f}x as fast", progress.speedup);
  const size_t left = progress.kernels - progress.already_recorded - progress.searched;
  return left == 0 ? text : Format("{}; {} left for another run", text, left);
}

Result<Bindings> VariablesAt(const FixedDims& size,
                             const std::multimap<std::string, Expr>& symbolic) {
  Bindings values;
  for (const auto& [name, variable] : symbolic) {
    if (!size.contains(name))
      return Fail("'{0}' is symbolic; name a size with --at {0}=N, or fix it with --dim", name);
    values[variable.name()] = size.at(name);
  }
  return values;
}

// Returns the kernels of all the models, at each of the sizes. Fails unless the sizes name exactly
// the symbolic dimensions.
Result<Workloads> ReadWorkloads(const TuneOptions& options, const TaskProgram& program) {
  Workloads workloads{options.threads};
  std::set<std::string> unused;
  for (const FixedDims& size : options.sizes) unused.insert_range(std::views::keys(size));
  for (const std::filesystem::path& path : options.models) {
    ModelSource source = GRANARY_TRY(options.SourceOf(path, program));
    // Of a target's levels, only the one that this machine would choose can be measured fairly.
    const std::vector<Target> levels = LevelsOf(source.target);
    if (const auto best = std::ranges::find_if(levels, HostCanRun); best != levels.end())
      source.target = *best;
    ImportedModel imported = GRANARY_TRY(source.Import());
    std::multimap<std::string, Expr> symbolic = imported.dims;
    std::erase_if(symbolic, [](const auto& dim) { return dim.second.AsInteger().has_value(); });
    for (const std::string& name : std::views::keys(symbolic)) unused.erase(name);

    const PlannedModel model = GRANARY_TRY(OptimizeAndPlan(std::move(imported), source));
    const auto add_run = [&](const Bindings& values) { return workloads.AddRun(model, values); };
    for (const FixedDims& size : options.sizes.empty() ? std::vector<FixedDims>(1) : options.sizes)
      GRANARY_TRY(WithContext(path.string(), VariablesAt(size, symbolic).and_then(add_run)));
  }
  if (!unused.empty())
    return Fail("--at {}: no model has such a symbolic dimension", *unused.begin());
  return workloads;
}

Status TuneModels(const TuneOptions& options, Deadline deadline) {
  const TaskProgram program = GRANARY_TRY(options.Programs());
  const Workloads workloads = GRANARY_TRY(ReadWorkloads(options, program));
  if (const size_t count = workloads.unsized.size(); count > 0)
    PrintWarning(Format("data decides the sizes of {} kernels, which is not measured", count));
  const auto tasks = GRANARY_TRY(TaskRunner::Create(options.tasks, program));
  const auto linker = program.MakePool(std::max(options.tasks.jobs, 1));
  Runner runner(InstalledProgram("granary-measure"));
  const std::unique_ptr<CostModel> cost_model = GRANARY_TRY(StartCostModel(options));
  std::ofstream log;
  if (!options.log.empty()) log.open(options.log, std::ios::app);
  if (!log) return Fail("cannot write {}: {}", options.log.string(), LastSystemError());

  TuningTools tools{{tasks->scheduler(), *linker, BuildIdOf(program)},
                    runner,
                    *cost_model,
                    deadline,
                    options.strategy,
                    options.seed};
  ProgressBar& bar = tasks->progress();
  TuningPlan plan{options.output, options.again, options.trials};
  plan.warn = [&](std::string_view message) {
    bar.Erase();
    PrintWarning(message);
  };
  tools.on_trial = [&](const Trial& trial) {
    if (log.is_open()) log << LogLine(trial) << '\n' << std::flush;
    if (trial.speed) return;
    plan.warn(Format("{}: dropped the candidate {}: {}",
                     Printable(workloads.kernels.at(trial.kernel).planned.origin),
                     Print(trial.candidate.choices), trial.speed.error().message));
  };
  plan.on_round = [&](const TuningProgress& progress, const KernelTuner* winner) {
    const double spent = std::max(options.seconds - tools.Left().count(), 0.0);
    if (winner != nullptr) {
      bar.Erase();
      PrintProgress(Format("{:4.0f} s  {:.3f}x in all  {:.3f}x for {}", spent, progress.speedup,
                           winner->record().speedup, Printable(winner->kernel().planned.origin)));
    }
    bar.Show(static_cast<size_t>(spent), options.seconds,
             Format(" s, {} trials, {:.3f}x", progress.trials, progress.speedup));
  };

  const TuningProgress progress = GRANARY_TRY(Tune(workloads, plan, tools));
  bar.Erase();
  if (!options.cost_model_file.empty() && progress.trials > 0)
    GRANARY_TRY(SaveCostModel(*cost_model, CostModelName(options), options.cost_model_file));
  if (!log) return Fail("cannot write {}", options.log.string());
  return PrintResult(Summary(progress) + "\n");
}

}  // namespace

Status RunTune(const TuneOptions& options) {
  // Starting and ending a process takes some of the time too.
  const Deadline limit = std::chrono::steady_clock::now() + Seconds(options.seconds - 0.1);
  const std::jthread watchdog = EndProcessAt(limit);
  GRANARY_TRY(GuardOutputs(options));
  if (!options.merged_files.empty()) GRANARY_TRY(MergeFiles(options));
  if (options.models.empty()) return {};
  // Keep some time for writing the last records and the cost model.
  const Seconds reserve(std::min(0.05 * options.seconds, 2.0));
  return TuneModels(options, limit - reserve);
}

}  // namespace granary
