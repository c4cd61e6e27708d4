#include "tools/granary/commands/report_command.h"

#include <ctime>
#include <map>

#include "cache/build_log.h"
#include "report/html.h"
#include "report/json.h"
#include "report/tables.h"
#include "support/fields.h"
#include "support/file.h"
#include "support/output_guard.h"
#include "tools/granary/common/console.h"

namespace granary {

Result<std::chrono::sys_seconds> ParseSince(const std::string& text) {
  using namespace std::chrono;
  const std::map<char, seconds> units{{'m', minutes(1)}, {'h', hours(1)}, {'d', days(1)}};
  if (const auto unit = text.empty() ? units.end() : units.find(text.back()); unit != units.end()) {
    const int64_t count = DecodeInteger(text.substr(0, text.size() - 1)).value_or(-1);
    if (count >= 0 && count < 1'000'000)
      return floor<seconds>(system_clock::now()) - count * unit->second;
  } else if (std::tm parts{}; strptime(text.c_str(), "%F", &parts) != nullptr) {
    const sys_seconds day(seconds(timegm(&parts)));
    if (FormatDay(day) == text) return day;
  }
  return Fail("'{}' is neither a day such as 2026-01-31, nor a time such as 30m, 12h or 7d", text);
}

Status RunReport(const ReportOptions& options) {
  Summariser summariser(options.since);
  const size_t skipped =
      GRANARY_TRY(ReadLog(options.store, [&](const BuildRecord& build) { summariser.Add(build); }));
  const CacheSummary summary = std::move(summariser).Finish(skipped);

  GRANARY_TRY(OutputGuard().Claim(options.html));
  if (!options.html.empty()) GRANARY_TRY(WriteFile(options.html, HtmlReport(summary)));
  GRANARY_TRY(PrintResult(options.is_json ? JsonReport(summary) : TerminalReport(summary)));
  const double rate =
      HitRate(summary.total.kernels.Hits(), summary.total.kernels.Compiled()).value_or(1);
  if (rate < options.min_hit_rate)
    return Fail("the hit rate is {:.4f}, which is below {}", rate, options.min_hit_rate);
  return {};
}

}  // namespace granary
