#include "tools/granary/commands/batch_command.h"

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include "compiler/driver/batch.h"
#include "compiler/driver/build_state.h"
#include "runtime/usable_cpus.h"
#include "support/concurrently.h"
#include "support/fields.h"
#include "support/output_guard.h"
#include "tools/granary/common/batch_list.h"
#include "tools/granary/common/build_command.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

// A cluster needs more waiting tasks than one machine does to stay busy.
constexpr size_t kModelsInFlight = 128;
constexpr size_t kModelsInFlightWithExecutor = 512;

// Returns this shard's models, each once for every target. The whole list is checked, whichever
// shard this is.
Result<std::vector<ListedModel>> ListShard(const BatchOptions& options) {
  std::error_code unreadable;
  std::vector<ListedModel> all =
      GRANARY_TRY(std::filesystem::is_directory(options.models, unreadable)
                      ? ListModelsUnder(options.models)
                      : ReadBatchManifest(options.models));
  std::vector<ListedModel> shard;
  for (size_t i = options.shard.number - 1; i < all.size(); i += options.shard.count)
    shard.push_back(std::move(all[i]));
  return ForEachTarget(shard, options.targets);
}

// Returns the task program, with ptxas if any of the models is for a GPU.
Result<TaskProgram> ProgramsFor(const std::vector<ListedModel>& models,
                                const BatchOptions& options) {
  const bool has_gpu = std::ranges::any_of(
      models, [](const ListedModel& model) { return Must(TargetNamed(*model.target)).IsGpu(); });
  return FindPrograms(options.ptxas, has_gpu ? PtxasUse::kRequired : PtxasUse::kNone);
}

BatchLimits LimitsFor(const TaskOptions& tasks) {
  const int cores = runtime::UsableCpus();
  const BatchLimits wanted{
      .lanes = static_cast<size_t>(tasks.jobs == 0 ? cores : std::min(tasks.jobs, cores)),
      .models = tasks.remote.executor_url.empty() ? kModelsInFlight : kModelsInFlightWithExecutor};
  return wanted.WithinResourceLimits();
}

// One model for one target, and what has become of it.
struct Entry {
  const ListedModel& listed;
  ModelOutput output;
  BuildState state;
  bool is_unchanged = false;
  std::optional<StampedInputs> inputs;
  Status may_write;
  Digest recipe;  // That of the source which was built.
  std::vector<std::string> warnings;
  Result<KernelCounts> outcome;
};

class BatchCommand {
 public:
  BatchCommand(const BatchOptions& options, const std::vector<ListedModel>& models,
               const TaskProgram& program)
      : options_(options), program_(program) {
    for (const ListedModel& model : models) {
      const ModelOutput output{model.name, options.folder / model.output, options.embeds_weights};
      entries_.push_back({model, output, BuildState(options.folder, model.path, output)});
    }
  }

  Status Run(Clock::time_point start) {
    Survey();
    GRANARY_TRY(GuardInputs());
    BuildCommand command =
        GRANARY_TRY(BuildCommand::Start(options_, options_.models.string(), program_, start));
    GRANARY_TRY(MakeFolder(options_.folder));
    return Summarize(command, GRANARY_TRY(BuildChanged(command)));
  }

 private:
  Result<ModelSource> SourceOf(const ListedModel& model) const {
    return WithContext(model.path.string(), options_.For(model).SourceOf(model.path, program_));
  }

  // Finds the entries that are unchanged, stamps the inputs of the others, and notes the inputs of
  // all. A file that cannot be read fails later, when its model is compiled.
  void Survey() {
    // Neighbours with one path, such as a model's targets, share one parse of it.
    std::vector<std::span<Entry>> groups;
    for (Entry& entry : entries_) {
      if (groups.empty() || groups.back().front().listed.path != entry.listed.path)
        groups.emplace_back(&entry, 0);
      groups.back() = {groups.back().data(), groups.back().size() + 1};
    }
    std::ignore = options_.ReadBoundInputs();
    std::ignore = Concurrently(groups.size(), limits_.lanes, [&](size_t index) {
      Survey(groups[index]);
      return Status();
    });
  }

  void Survey(std::span<Entry> group) const {
    for (Entry& entry : group) {
      const Result<ModelSource> source = SourceOf(entry.listed);
      if (!source) std::ignore = entry.listed.ReadBoundInputs();
      entry.is_unchanged = source && compiler_ &&
                           entry.state.IsUnchanged(RecipeOf(*source, entry.output, *compiler_));
    }
    if (std::ranges::all_of(group, &Entry::is_unchanged)) return;
    const auto inputs = StampInputs(group.front().listed.path, options_.declared);
    for (Entry& entry : group) entry.inputs = inputs;
  }

  // One model's outputs may be another's inputs, so this comes after the whole survey.
  Status GuardInputs() {
    OutputGuard guard;
    GRANARY_TRY(guard.Claim(options_.report));
    GRANARY_TRY(guard.Claim(options_.trace));
    for (Entry& entry : entries_) {
      std::vector<std::filesystem::path> paths = entry.output.Paths();
      paths.push_back(entry.state.path());
      for (const std::filesystem::path& path : paths) {
        if (entry.may_write)
          entry.may_write = WithContext(entry.listed.path.string(), guard.Claim(path));
      }
      if (!entry.may_write) entry.is_unchanged = false;
    }
    return {};
  }

  Result<KernelCounts> BuildChanged(BuildCommand& command) {
    std::vector<Entry*> changed;
    std::vector<BatchModel> models;
    for (Entry& entry : entries_) {
      if (entry.is_unchanged) continue;
      changed.push_back(&entry);
      models.push_back({entry.output, [this, &entry] { return StartReading(entry); }});
    }
    ProgressBar& progress = command.runner().progress();
    const BatchCallbacks callbacks{[&](size_t index, const Result<BuiltModel>& built) {
                                     End(*changed[index], BatchAccount(index), built, command);
                                   },
                                   [&](size_t done, size_t total) { progress.Show(done, total); }};
    const Result<KernelCounts> totals =
        CompileBatch(models, options_.folder, limits_, command.runner().scheduler(), callbacks);
    // Whatever is done to an output once this process has ended must change its stamp.
    std::this_thread::sleep_until(outputs_settled_);
    return totals;
  }

  // This runs on a lane, and touches only its own entry.
  Result<ModelSource> StartReading(Entry& entry) const {
    GRANARY_TRY(entry.may_write);
    if (entry.inputs) std::this_thread::sleep_until(entry.inputs->stamps.settled);
    ModelSource source = GRANARY_TRY(SourceOf(entry.listed));
    if (compiler_) entry.recipe = RecipeOf(source, entry.output, *compiler_);
    source.variants.warn = [&entry](std::string_view text) { entry.warnings.emplace_back(text); };
    return source;
  }

  void End(Entry& entry, Account account, const Result<BuiltModel>& built, BuildCommand& command) {
    const ListedModel& listed = entry.listed;
    const auto summary = built.transform([](const BuiltModel& model) { return model.summary; });
    command.Log(NameInReports(listed.path, listed.name), *listed.target, summary, account);
    entry.outcome = summary.transform([](const BuildSummary& build) { return build.counts; });
    if (built) {
      const Status saved = SaveState(entry, *built);
      if (!saved && !std::exchange(has_warned_of_state_, true))
        entry.warnings.push_back(saved.error().message + "; the next batch will build again");
    }

    if (built && entry.warnings.empty()) return;
    command.runner().progress().Erase();
    const std::string prefix = options_.targets.size() > 1 ? *listed.target + ": " : "";
    for (const std::string& warning : std::exchange(entry.warnings, {}))
      PrintWarning(prefix + warning);
    if (!built) PrintError(prefix + built.error().message);
  }

  Status SaveState(const Entry& entry, const BuiltModel& built) {
    // A model that was edited after the survey may have read files that have no stamps.
    if (!entry.inputs || entry.inputs->paths != built.inputs || !built.outputs) return {};
    // A link that has moved since the survey could move back, to a file that was not the one read.
    const std::optional<FileStamps> now = StampFiles(entry.inputs->paths);
    if (!now || now->text != entry.inputs->stamps.text) return {};
    outputs_settled_ = std::max(outputs_settled_, built.outputs->settled);
    GRANARY_TRY(compiler_);
    return entry.state.Save(entry.recipe, *entry.inputs, *built.outputs);
  }

  static Json ReportOn(const Entry& entry) {
    Json report{{"name", entry.listed.name},
                {"path", entry.listed.path.string()},
                {"output", entry.listed.output.string()},
                {"target", *entry.listed.target},
                {"status", entry.outcome ? "ok" : "failed"},
                {"unchanged", entry.is_unchanged}};
    if (entry.outcome) {
      report["kernels"] = Report(*entry.outcome);
    } else {
      report["error"] = entry.outcome.error().message;
    }
    return report;
  }

  Status Summarize(BuildCommand& command, const KernelCounts& totals) const {
    Json reports = Json::array();
    std::vector<std::string> failures;
    for (const Entry& entry : entries_) {
      if (!options_.report.empty()) reports.push_back(ReportOn(entry));
      if (entry.outcome) continue;
      failures.push_back(
          Format("failed: {} ({})\n", entry.listed.output.string(), entry.listed.path.string()));
    }
    const auto unchanged = std::ranges::count_if(entries_, &Entry::is_unchanged);
    // The records may well apply to the models that were left alone.
    if (unchanged == 0) command.WarnIfNoRecordApplied();
    const std::string summary = GRANARY_TRY(command.Finish(
        totals,
        {{"failed", failures.size()}, {"unchanged", unchanged}, {"models", std::move(reports)}}));
    GRANARY_TRY(PrintResult(Format(
        "{}{} of {} models{}: {}\n", Join(failures, ""), entries_.size() - failures.size(),
        entries_.size(), unchanged == 0 ? "" : Format(" ({} unchanged)", unchanged), summary)));
    if (!failures.empty()) return Fail("{} of {} models failed", failures.size(), entries_.size());
    return {};
  }

  const BatchOptions& options_;
  const TaskProgram& program_;
  const BatchLimits limits_ = LimitsFor(options_.tasks);
  // Without this, nothing counts as unchanged.
  const Result<Digest> compiler_ = DigestOfCompiler(options_.records.get());
  std::vector<Entry> entries_;
  Clock::time_point outputs_settled_;
  bool has_warned_of_state_ = false;
};

}  // namespace

Result<Shard> Shard::Parse(std::string_view text) {
  const size_t slash = text.find('/');
  const int64_t number = DecodeInteger(text.substr(0, slash)).value_or(0);
  const int64_t count = DecodeInteger(text.substr(slash + 1)).value_or(0);
  if (slash == std::string_view::npos || number < 1 || number > count)
    return Fail("'{}' is not I/N, with I from 1 to N", text);
  return Shard{static_cast<size_t>(number), static_cast<size_t>(count)};
}

Status RunBatch(const BatchOptions& options) {
  const Clock::time_point start = Clock::now();
  const std::vector<ListedModel> models = GRANARY_TRY(ListShard(options));
  const TaskProgram program = GRANARY_TRY(ProgramsFor(models, options));
  return BatchCommand(options, models, program).Run(start);
}

}  // namespace granary
