#include "tools/granary/commands/tune_workloads.h"

#include <ranges>
#include <set>

#include "compiler/driver/model_build.h"

namespace granary {
namespace {

Result<Bindings> VariablesAt(const FixedDims& size, const std::map<std::string, Expr>& symbolic) {
  Bindings values;
  for (const auto& [name, variable] : symbolic) {
    if (!size.contains(name))
      return Fail("'{0}' is symbolic; name a size with --at {0}=N, or fix it with --dim", name);
    values[variable.name()] = size.at(name);
  }
  return values;
}

}  // namespace

Result<Workloads> ReadWorkloads(const TuneOptions& options, const TaskProgram& program) {
  Workloads workloads{options.threads};
  std::set<std::string> unused;
  for (const FixedDims& size : options.sizes) unused.insert_range(std::views::keys(size));
  for (const std::filesystem::path& path : options.models) {
    const ModelSource source = GRANARY_TRY(options.SourceOf(path, program));
    ImportedModel imported = GRANARY_TRY(source.Import());
    std::map<std::string, Expr> symbolic = imported.dims;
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

}  // namespace granary
