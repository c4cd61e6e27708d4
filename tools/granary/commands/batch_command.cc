#include "tools/granary/commands/batch_command.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "compiler/driver/batch.h"
#include "support/fields.h"
#include "support/output_guard.h"
#include "tools/granary/common/batch_list.h"
#include "tools/granary/common/build_command.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;

// The whole list is checked, whichever shard this is.
Result<std::vector<ListedModel>> ListShard(const BatchOptions& options) {
  std::error_code unreadable;
  std::vector<ListedModel> all =
      GRANARY_TRY(std::filesystem::is_directory(options.models, unreadable)
                      ? ListModelsUnder(options.models)
                      : ReadBatchManifest(options.models));
  std::vector<ListedModel> shard;
  for (size_t i = options.shard.number - 1; i < all.size(); i += options.shard.count)
    shard.push_back(std::move(all[i]));
  return shard;
}

// Returns the task program, with ptxas if any of the models is for a GPU.
Result<TaskProgram> ProgramsFor(const std::vector<ListedModel>& models,
                                const BatchOptions& options) {
  const bool has_gpu = std::ranges::any_of(models, [&](const ListedModel& model) {
    return Must(ResolveTarget(model.target.value_or(options.target))).IsGpu();
  });
  return FindPrograms(options.ptxas, has_gpu ? PtxasUse::kRequired : PtxasUse::kNone);
}

Result<ModelSource> SourceOf(const ListedModel& model, ModelOptions options,
                             const TaskProgram& program) {
  for (const auto& [name, extent] : model.dims) options.dims[name] = extent;
  for (const auto& [input, file] : model.bound_files) options.bound_files[input] = file;
  for (const auto& [op, symbol] : model.externs) options.externs[op] = symbol;
  options.precision = model.precision.value_or(options.precision);
  options.target = model.target.value_or(options.target);
  return WithContext(model.path.string(), options.SourceOf(model.path, program));
}

// One model's outputs may be another's inputs, so all inputs are noted before any model is
// compiled. A file that cannot be read fails later, when its model is compiled.
OutputGuard GuardInputs(const std::vector<ListedModel>& models, const BatchOptions& options) {
  std::ignore = options.ReadBoundInputs();
  for (const ListedModel& model : models) {
    std::ignore = model.ReadBoundInputs();
    NoteModelFiles(model.path);
  }
  return {};
}

Json ReportModel(const ListedModel& model, const Result<BuildSummary>& build) {
  Json report{{"name", model.name},
              {"path", model.path.string()},
              {"output", model.output.string()},
              {"status", build ? "ok" : "failed"}};
  if (build) {
    report["kernels"] = Report(build->counts);
  } else {
    report["error"] = build.error().message;
  }
  return report;
}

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
  const std::vector<ListedModel> listed = GRANARY_TRY(ListShard(options));
  const TaskProgram program = GRANARY_TRY(ProgramsFor(listed, options));
  OutputGuard guard = GuardInputs(listed, options);
  GRANARY_TRY(guard.Claim(options.report));
  GRANARY_TRY(guard.Claim(options.trace));
  BuildCommand command =
      GRANARY_TRY(BuildCommand::Start(options, options.models.string(), program));
  ProgressBar& progress = command.runner().progress();

  std::vector<BatchModel> models;
  models.reserve(listed.size());
  for (const ListedModel& model : listed) {
    const ModelOutput output{model.name, options.folder / model.output, options.embeds_weights};
    const auto read_source = [&, output]() -> Result<ModelSource> {
      for (const std::filesystem::path& path : output.Paths())
        GRANARY_TRY(WithContext(model.path.string(), guard.Claim(path)));
      return SourceOf(model, options, program);
    };
    models.push_back({output, read_source});
  }

  Json model_reports = Json::array();
  std::vector<std::string> failures;
  const auto on_ended = [&](size_t index, const Result<BuildSummary>& build) {
    const ListedModel& model = listed[index];
    command.Log(model.name, model.target.value_or(options.target), build);
    if (!options.report.empty()) model_reports.push_back(ReportModel(model, build));
    if (build) return;
    progress.Erase();
    PrintError(build.error().message);
    failures.push_back(Format("failed: {} ({})\n", model.output.string(), model.path.string()));
  };
  const KernelCounts totals = GRANARY_TRY(
      CompileBatch(models, options.folder, command.runner().scheduler(),
                   {on_ended, [&](size_t done, size_t total) { progress.Show(done, total); }}));

  const std::string summary = GRANARY_TRY(
      command.Finish(totals, {{"failed", failures.size()}, {"models", std::move(model_reports)}}));
  GRANARY_TRY(PrintResult(Format("{}{} of {} models: {}\n", Join(failures, ""),
                                 models.size() - failures.size(), models.size(), summary)));
  if (!failures.empty()) return Fail("{} of {} models failed", failures.size(), models.size());
  return {};
}

}  // namespace granary
