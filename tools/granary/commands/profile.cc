#include "tools/granary/commands/profile.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <ranges>

#include "compiler/driver/manifest.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/canonical.h"
#include "support/file.h"
#include "support/median.h"
#include "support/printable.h"

namespace granary {
namespace {

using Json = nlohmann::json;

// All calls of one kernel in a run.
struct Line {
  size_t kernel = 0;
  std::string nodes;  // Of the first.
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
    Reader reader(count.get_ref<const std::string&>());
    const Bindings values = FromNumbered(call.variables);
    if (const auto total = Simplify(Substitute(GRANARY_TRY(ReadExpr(reader)), values)).AsInteger())
      return static_cast<double>(*total);
  }
  return Fail("it does not count the {} of kernel {}", what, call.kernel);
}

std::string Print(const Line& line, std::string_view kernel, double total_milliseconds) {
  const auto over = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  const double nanoseconds = line.milliseconds * 1e6;
  return Format("{:>6} {:>6} {:>10.3f} {:>5.1f}% {:>8.1f} {:>6.1f}  {}\n", kernel, line.calls,
                line.milliseconds, 100 * over(line.milliseconds, total_milliseconds),
                over(line.operations, nanoseconds), over(line.bytes, nanoseconds),
                Printable(line.nodes));
}

std::string Print(std::vector<Line> lines) {
  std::ranges::stable_sort(lines, std::greater(), &Line::milliseconds);
  Line total{.nodes = "(the whole model)"};
  for (const Line& line : lines) {
    total.calls += line.calls;
    total.operations += line.operations;
    total.bytes += line.bytes;
    total.milliseconds += line.milliseconds;
  }
  std::string table = "kernel  calls         ms  share  GFLOP/s   GB/s  nodes of the first call\n";
  for (const Line& line : lines)
    table += Print(line, std::to_string(line.kernel), total.milliseconds);
  return table + Print(total, "all", total.milliseconds);
}

}  // namespace

Result<std::string> Profile(LoadedModel& model, const std::vector<TensorData>& inputs, int runs,
                            const std::filesystem::path& manifest) {
  const Json counts =
      Json::parse(GRANARY_TRY(MapFile(manifest)).view, nullptr, /*allow_exceptions=*/false);
  if (counts.contains("version") && counts["version"] > kManifestVersion)
    return Fail("{}: a newer Granary wrote it", manifest.string());
  std::map<size_t, std::vector<double>> times;  // Of each kernel, in each run.
  std::vector<LoadedModel::KernelCall> calls;
  for (int run = 0; run < runs; ++run) {
    calls = GRANARY_TRY(model.Profile(inputs));
    for (const auto& call : calls)
      times.try_emplace(call.kernel, runs).first->second[run] += call.milliseconds;
  }

  std::map<size_t, Line> lines;
  for (const auto& call : calls) {
    Line& line = lines[call.kernel];
    if (line.calls++ == 0) {
      line.kernel = call.kernel;
      line.nodes = call.nodes;
      line.milliseconds = Median(times[call.kernel]);
    }
    line.operations +=
        GRANARY_TRY(WithContext(manifest.string(), Count(counts, call, "operations")));
    line.bytes += GRANARY_TRY(WithContext(manifest.string(), Count(counts, call, "bytes")));
  }
  return Print(std::views::values(lines) | std::ranges::to<std::vector>());
}

}  // namespace granary
