#include "tools/granary/commands/run_command.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>
#include <string>
#include <vector>

#include "compiler/driver/manifest.h"
#include "compiler/driver/source.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/canonical.h"
#include "support/file.h"
#include "support/median.h"
#include "support/output_guard.h"
#include "support/printable.h"
#include "support/user_file.h"
#include "tools/granary/common/console.h"
#include "tools/granary/common/data_set.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

using Json = nlohmann::json;

// All calls of one kernel in a run.
struct ProfileRow {
  size_t kernel = 0;
  std::string nodes;  // The nodes of the first call.
  int64_t calls = 0;
  double operations = 0;
  double bytes = 0;
  double milliseconds = 0;
};

// The manifest gives a number, or a formula of the call's variables.
Result<double> Count(const Json& manifest, const LoadedModel::KernelCall& call,
                     std::string_view what) {
  const Json::json_pointer field(Format("/kernels/{}/{}", call.kernel, what));
  const Json& count = manifest.contains(field) ? manifest[field] : manifest;
  if (count.is_number()) return count.get<double>();
  if (count.is_string()) {
    TokenReader reader(count.get_ref<const std::string&>());
    const Bindings values = FromNumbered(call.variables);
    if (const auto total = Simplify(Substitute(GRANARY_TRY(ReadExpr(reader)), values)).AsInteger())
      return static_cast<double>(*total);
  }
  return Fail("it does not count the {} of kernel {}", what, call.kernel);
}

std::string Print(const ProfileRow& row, std::string_view kernel, double total_milliseconds) {
  const auto over = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  const double nanoseconds = row.milliseconds * 1e6;
  return Format("{:>6} {:>6} {:>10.3f} {:>5.1f}% {:>8.1f} {:>6.1f}  {}\n", kernel, row.calls,
                row.milliseconds, 100 * over(row.milliseconds, total_milliseconds),
                over(row.operations, nanoseconds), over(row.bytes, nanoseconds),
                Printable(row.nodes));
}

std::string Print(std::vector<ProfileRow> rows) {
  std::ranges::stable_sort(rows, std::greater(), &ProfileRow::milliseconds);
  ProfileRow total{.nodes = "(the whole model)"};
  for (const ProfileRow& row : rows) {
    total.calls += row.calls;
    total.operations += row.operations;
    total.bytes += row.bytes;
    total.milliseconds += row.milliseconds;
  }
  std::string table = "kernel  calls         ms  share  GFLOP/s   GB/s  nodes of the first call\n";
  for (const ProfileRow& row : rows)
    table += Print(row, std::to_string(row.kernel), total.milliseconds);
  return table + Print(total, "all", total.milliseconds);
}

// Returns a table with a row for each kernel, the slowest first. Each time is the median of `runs`
// runs. `manifest` is the model's NAME.json, which counts each kernel's work.
Result<std::string> Profile(LoadedModel& model, const std::vector<TensorData>& inputs, int runs,
                            const std::filesystem::path& manifest) {
  const Json counts =
      Json::parse(GRANARY_TRY(MapFile(manifest)).view, nullptr, /*allow_exceptions=*/false);
  if (const auto version = counts.find("version"); version != counts.end()) {
    if (!version->is_number_unsigned())
      return Fail("{}: its version is not a whole number", manifest.string());
    GRANARY_TRY(WithContext(manifest.string(),
                            CheckFormatVersion(version->get<uint64_t>(), kManifestVersion)));
  }
  std::map<size_t, std::vector<double>> times;  // Each kernel's time in each run.
  std::vector<LoadedModel::KernelCall> calls;
  for (int run = 0; run < runs; ++run) {
    calls = GRANARY_TRY(model.Profile(inputs));
    for (const auto& call : calls)
      times.try_emplace(call.kernel, runs).first->second[run] += call.milliseconds;
  }

  std::map<size_t, ProfileRow> rows;
  for (const auto& call : calls) {
    ProfileRow& row = rows[call.kernel];
    if (row.calls++ == 0) {
      row.kernel = call.kernel;
      row.nodes = call.nodes;
      row.milliseconds = Median(times[call.kernel]);
    }
    row.operations +=
        GRANARY_TRY(WithContext(manifest.string(), Count(counts, call, "operations")));
    row.bytes += GRANARY_TRY(WithContext(manifest.string(), Count(counts, call, "bytes")));
  }
  return Print(std::views::values(rows) | std::ranges::to<std::vector>());
}

Result<std::string> OnlyModelIn(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const std::filesystem::path& path : GRANARY_TRY(ListFolder(folder))) {
    if (path.extension() == ".weights") names.push_back(path.stem().string());
  }
  if (names.empty()) return Fail("{}: there is no compiled model here", folder.string());
  if (names.size() > 1)
    return Fail("{}: choose one of {} with --name", folder.string(), Join(names, ", "));
  return names.front();
}

}  // namespace

Status RunModel(const RunOptions& options) {
  const std::string name =
      options.name.empty() ? GRANARY_TRY(OnlyModelIn(options.folder)) : options.name;
  for (const std::filesystem::path& path : ModelOutput{name, options.folder}.Paths())
    NoteInput(path);
  for (const std::filesystem::path& path : options.libraries) NoteInput(path);
  GRANARY_TRY(OpenLibraries(options.libraries));
  LoadedModel model = GRANARY_TRY(LoadedModel::Load(options.folder, name, options.threads));
  GRANARY_TRY(model.SetSeed(options.seed));
  const TensorFiles inputs = GRANARY_TRY(ReadTensors(options.inputs, "input", model.Inputs()));
  const std::vector<TensorData> outputs =
      GRANARY_TRY(WithContext(options.inputs.string(), model.Run(inputs.tensors)));
  const std::string extension =
      inputs.paths.empty() ? ".pb" : inputs.paths.front().extension().string();
  GRANARY_TRY(WriteOutputs(options.outputs, extension, model.Outputs(), outputs));

  if (options.profiles) {
    GRANARY_TRY(PrintResult(GRANARY_TRY(Profile(model, inputs.tensors, std::max(options.repeats, 1),
                                                options.folder / (name + ".json")))));
  }
  if (options.repeats == 0) return {};
  return PrintResult(Format("median_ms={:.6f}\n",
                            Median(GRANARY_TRY(model.Time(inputs.tensors, options.repeats)))));
}

}  // namespace granary
