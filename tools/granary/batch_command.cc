#include "tools/granary/batch_command.h"

#include <chrono>
#include <utility>

#include "compiler/driver/batch.h"
#include "support/fields.h"
#include "tools/granary/batch_list.h"
#include "tools/granary/report.h"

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

Result<ModelSource> SourceOf(const ListedModel& model, ModelOptions options) {
  for (const auto& [name, extent] : model.dims) options.dims[name] = extent;
  for (const auto& [input, file] : model.bound_files) options.bound_files[input] = file;
  options.target = model.target.value_or(options.target);
  return WithContext(model.path.string(), options.SourceOf(model.path));
}

Json ReportModel(const ListedModel& model, const Result<KernelCounts>& counts) {
  Json report{{"name", model.name},
              {"path", model.path.string()},
              {"output", model.output.string()},
              {"status", counts ? "ok" : "failed"}};
  if (counts) {
    report["kernels"] = Report(*counts);
  } else {
    report["error"] = counts.error().message;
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
  const auto start = std::chrono::steady_clock::now();
  const std::vector<ListedModel> listed = GRANARY_TRY(ListShard(options));
  const auto runner = GRANARY_TRY(TaskRunner::Create(options.tasks));
  std::optional<PendingFile> report_file;
  if (!options.report.empty())
    report_file.emplace(GRANARY_TRY(StartReport(options.report, options.folder)));

  std::vector<BatchModel> models;
  models.reserve(listed.size());
  for (const ListedModel& model : listed)
    models.push_back({model.name, model.output, [&] { return SourceOf(model, options); }});

  Json model_reports = Json::array();
  std::vector<std::string> failures;
  const BatchCallbacks callbacks{
      .ended =
          [&](size_t index, const Result<KernelCounts>& counts) {
            const ListedModel& model = listed[index];
            if (report_file) model_reports.push_back(ReportModel(model, counts));
            if (counts) return;
            runner->progress().Erase();
            PrintError(counts.error().message);
            failures.push_back(
                Format("failed: {} ({})\n", model.output.string(), model.path.string()));
          },
      .progress = [&](size_t done, size_t total) { runner->progress().Show(done, total); }};
  const KernelCounts totals =
      GRANARY_TRY(CompileBatch(models, options.folder, runner->scheduler(), callbacks));
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (report_file) {
    Json report = Report(totals, seconds);
    report["failed"] = failures.size();
    report["models"] = std::move(model_reports);
    // A path may be any bytes, and JSON holds only UTF-8.
    GRANARY_TRY(
        report_file->Append(report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"));
    GRANARY_TRY(report_file->Commit());
  }
  GRANARY_TRY(PrintResult(Format("{}{} of {} models: {}\n", Join(failures, ""),
                                 models.size() - failures.size(), models.size(),
                                 Summary(totals, seconds))));
  if (!failures.empty()) return Fail("{} of {} models failed", failures.size(), models.size());
  return {};
}

}  // namespace granary
