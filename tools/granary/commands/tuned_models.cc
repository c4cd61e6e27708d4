#include "tools/granary/commands/tuned_models.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "compiler/driver/model_build.h"
#include "support/user_file.h"

namespace granary {
namespace {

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

// Of a target's levels, only the one that the measuring machine would choose can be measured
// fairly.
Result<ModelSource> MeasuredSource(const ListedModel& model, const TuneOptions& options,
                                   const TaskProgram& program) {
  const ModelOptions own = options.For(model);
  ModelSource source = GRANARY_TRY(own.SourceOf(model.path, program));
  const std::vector<Target> levels = LevelsOf(source.target);
  if (!options.processor.empty() && (own.target == "native" || levels.size() > 1))
    return Fail("{}: --processor needs a target of one level, and not {}", model.path.string(),
                own.target);
  if (const auto best = std::ranges::find_if(levels, HostCanRun); best != levels.end())
    source.target = *best;
  return source;
}

// `unused` loses the dimensions that the model has.
Status AddModel(TunedModel added, const TuneOptions& options, std::set<std::string>& unused,
                TunedModels& all) {
  const ModelSource source = added.SourceWith(all.algorithm_records);
  ImportedModel imported = GRANARY_TRY(source.Import());
  std::multimap<std::string, Expr> symbolic = imported.dims;
  std::erase_if(symbolic, [](const auto& dim) { return dim.second.AsInteger().has_value(); });
  for (const std::string& name : std::views::keys(symbolic)) unused.erase(name);

  const PlannedModel model = GRANARY_TRY(OptimizeAndPlan(std::move(imported), source));
  const auto add_run = [&](const Bindings& values) { return all.workloads.AddRun(model, values); };
  for (const FixedDims& size : options.sizes.empty() ? std::vector<FixedDims>(1) : options.sizes)
    GRANARY_TRY(WithContext(source.path.string(), VariablesAt(size, symbolic).and_then(add_run)));
  added.kernels = KeysOf(model);
  added.algorithms = model.algorithms;
  all.models.push_back(std::move(added));
  return {};
}

}  // namespace

ModelSource TunedModel::SourceWith(const TuningRecords& records) const {
  ModelSource tuned = source;
  tuned.variants.records = std::make_shared<TuningRecords>(records);
  return tuned;
}

std::vector<RecordKey> KeysOf(const PlannedModel& model) {
  std::vector<RecordKey> keys;
  for (const PlannedKernel& kernel : model.kernels)
    keys.push_back(RecordKey::Of(kernel.encoding, kernel.target, kernel.variant.precision));
  return keys;
}

Result<std::vector<ListedModel>> ListTunedModels(const TuneOptions& options) {
  std::vector<ListedModel> models;
  for (const std::filesystem::path& path : options.models) {
    if (std::error_code absent; std::filesystem::is_directory(path, absent)) {
      models.append_range(GRANARY_TRY(ListModelsUnder(path)));
    } else if (HasExtension(path, ".json")) {
      models.append_range(GRANARY_TRY(ReadBatchManifest(path)));
    } else {
      models.emplace_back().path = path;
    }
  }
  return models;
}

Result<bool> AreForGpu(const std::vector<ListedModel>& models, const TuneOptions& options) {
  std::set<bool> kinds;
  for (const ListedModel& model : models)
    kinds.insert(GRANARY_TRY(ResolveTarget(model.target.value_or(options.target))).IsGpu());
  if (kinds.size() > 1)
    return Fail("some models are for a GPU and some for a CPU; tune them apart");
  return kinds.contains(true);
}

Result<TunedModels> PlanTunedModels(const std::vector<ListedModel>& models,
                                    const TuneOptions& options, const TaskProgram& program) {
  TunedModels all{.workloads = {options.threads}};
  std::set<std::string> unused;
  for (const FixedDims& size : options.sizes) unused.insert_range(std::views::keys(size));
  for (const ListedModel& model : models) {
    const Status added = MeasuredSource(model, options, program).and_then([&](ModelSource source) {
      return AddModel({std::move(source)}, options, unused, all);
    });
    if (added) continue;
    if (models.size() == 1) GRANARY_TRY(added);
    PrintError(added.error().message);
    ++all.failures;
  }
  if (!unused.empty() && all.failures == 0)
    return Fail("--at {}: no model has such a symbolic dimension", *unused.begin());
  return all;
}

Result<bool> FollowAlgorithms(const TuningRecords& records, const TuneOptions& options,
                              TunedModels& all) {
  TunedModels again{.workloads = {options.threads},
                    .algorithm_records = RecordsFor(all.workloads.algorithms, records),
                    .failures = all.failures};
  if (again.algorithm_records == all.algorithm_records) return false;
  std::set<std::string> unused;
  for (const TunedModel& model : all.models) GRANARY_TRY(AddModel(model, options, unused, again));
  all = std::move(again);
  return true;
}

Status PruneRecords(const std::vector<ListedModel>& models, const TuneOptions& options) {
  const TuningRecords known = GRANARY_TRY(ReadOrCreateRecords(options.output));
  std::set<RecordKey> used;
  std::set<std::string> targets;
  for (const ListedModel& model : models) {
    const ModelSource source =
        GRANARY_TRY(options.For(model).SourceOf(model.path, InstalledTaskProgram()));
    const PlannedModel planned = GRANARY_TRY(
        OptimizeAndPlan(GRANARY_TRY(source.Import()), TunedModel{source}.SourceWith(known)));
    used.insert_range(KeysOf(planned));
    used.insert_range(std::views::keys(planned.algorithms));
    for (const Target& level : LevelsOf(source.target)) targets.emplace(level.name);
  }
  size_t dropped = 0;
  const TuningRecords kept = GRANARY_TRY(UpdateRecords(options.output, [&](TuningRecords& records) {
    dropped = std::erase_if(records, [&](const auto& entry) {
      const RecordKey& key = entry.first;
      return !used.contains(key) && targets.contains(key.target.substr(0, key.target.find('+')));
    });
  }));
  return PrintResult(Format("{}: {} records, after {} were pruned\n", options.output.string(),
                            kept.size(), dropped));
}

}  // namespace granary
