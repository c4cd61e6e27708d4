#include "report/tables.h"

#include <algorithm>
#include <ctime>

#include "compiler/task/request.h"
#include "support/printable.h"
#include "support/units.h"

namespace granary {
namespace {

using enum Table::Align;
using Tallies = std::vector<std::pair<std::string, Tally>>;

constexpr size_t kMaxRows = 20;
constexpr size_t kMaxNameBytes = 48;

std::string Percent(int64_t hits, int64_t misses) {
  const std::optional<double> rate = HitRate(hits, misses);
  return rate ? Format("{:.1f}%", 100 * *rate) : "-";
}

std::string Count(int64_t count) { return std::to_string(count); }

std::string NameCell(std::string_view name) {
  if (name.empty()) return "(unnamed)";
  if (name.size() <= kMaxNameBytes) return Printable(name);
  size_t end = kMaxNameBytes - 3;
  while (end > 0 && (name[end] & 0xC0) == 0x80) --end;  // Not within a character.
  return Printable(name.substr(0, end)) + "...";
}

double Fraction(int64_t part, int64_t whole) { return HitRate(part, whole - part).value_or(0); }

Table TallyTable(std::string_view what, const Tallies& tallies, size_t of) {
  Table table{of > tallies.size() ? Format("By {} ({} of {})", what, tallies.size(), of)
                                  : Format("By {}", what),
              {{std::string(what), kText},
               {"builds", kNumber},
               {"hits", kNumber},
               {"compiled", kNumber},
               {"hit rate", kNumber},
               {"saved", kNumber},
               {"spent", kNumber}}};
  for (const auto& [name, tally] : tallies) {
    Table::Row& row = table.rows.emplace_back();
    row.cells = {NameCell(name),
                 Count(tally.builds),
                 Count(tally.Hits()),
                 Count(tally.Compiled()),
                 Percent(tally.Hits(), tally.Compiled()),
                 FormatSeconds(tally.seconds_saved),
                 FormatSeconds(tally.seconds_compiling)};
    for (const int64_t part : tally.kernels)
      row.bar.push_back(Fraction(part, tally.Hits() + tally.Compiled()));
  }
  return table;
}

Table LargestOf(std::string_view what, const std::map<std::string, Tally>& by_name) {
  Tallies tallies(by_name.begin(), by_name.end());
  std::ranges::stable_sort(tallies, std::greater(), [](const auto& named) {
    return named.second.Hits() + named.second.Compiled();
  });
  tallies.resize(std::min(tallies.size(), kMaxRows));
  return TallyTable(what, tallies, by_name.size());
}

Table DayTable(const CacheSummary& summary) {
  Tallies tallies;
  for (const auto& [day, tally] : summary.by_day) tallies.emplace_back(FormatDay(day), tally);
  tallies.erase(tallies.begin(), tallies.end() - std::min(tallies.size(), kMaxRows));
  return TallyTable("day", tallies, summary.by_day.size());
}

Table TierTable(const Tally& total) {
  Table table{"By tier",
              {{"tier", kText}, {"reached", kNumber}, {"hits", kNumber}, {"hit rate", kNumber}}};
  int64_t reached = total.Hits() + total.Compiled();
  for (const auto& [name, source] :
       {std::pair("local store", Source::kLocalHit), {"remote cache", Source::kRemoteHit}}) {
    const int64_t hits = total.From(source);
    table.rows.push_back({{name, Count(reached), Count(hits), Percent(hits, reached - hits)}});
    reached -= hits;
  }
  return table;
}

Table StageTable(const CacheSummary& summary) {
  Table table{"By stage",
              {{"stage", kText}, {"wanted", kNumber}, {"ran", kNumber}, {"hit rate", kNumber}}};
  for (const TaskStage stage :
       {TaskStage::kLower, TaskStage::kSchedule, TaskStage::kCodegen, TaskStage::kLink}) {
    const auto found = summary.by_stage.find(Name(stage));
    if (found == summary.by_stage.end()) continue;
    const auto [wanted, ran] = found->second;
    table.rows.push_back({{found->first, Count(wanted), Count(ran), Percent(wanted - ran, ran)}});
  }
  return table;
}

Table CauseTable(const CacheSummary& summary) {
  Table table{"Misses by cause", {{"cause", kText}, {"kernels", kNumber}, {"spent", kNumber}}};
  for (const auto& [cause, tally] : summary.by_cause) {
    table.rows.push_back(
        {{std::string(Name(cause)), Count(tally.kernels), FormatSeconds(tally.seconds)},
         {0, 0, Fraction(tally.kernels, summary.total.Compiled())}});
  }
  return table;
}

Table MissTable(const CacheSummary& summary) {
  Table table{"Costliest misses",
              {{"spent", kNumber},
               {"when", kNumber},
               {"model", kText},
               {"nodes", kText},
               {"cause", kText},
               {"difference", kText}}};
  for (const CostlyMiss& miss : summary.costliest_misses) {
    table.rows.push_back(
        {{FormatSeconds(miss.seconds), FormatTime(miss.time), NameCell(miss.model),
          NameCell(miss.nodes), std::string(Name(miss.cause)), Printable(miss.difference)}});
  }
  return table;
}

Table SharedTable(const CacheSummary& summary) {
  Table table{"Most shared kernels",
              {{"models", kNumber},
               {"builds", kNumber},
               {"saved", kNumber},
               {"key", kText},
               {"nodes", kText}}};
  for (const SharedKernel& kernel : summary.most_shared) {
    table.rows.push_back({{Count(std::ssize(kernel.models)), Count(kernel.builds),
                           FormatSeconds(kernel.seconds_saved), kernel.key.Hex().substr(0, 12),
                           NameCell(kernel.nodes)}});
  }
  return table;
}

size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string Print(const Table& table) {
  std::vector<std::vector<std::string>> lines(1);
  for (const auto& [name, align] : table.columns) lines[0].push_back(name);
  for (const Table::Row& row : table.rows) lines.push_back(row.cells);
  std::vector<size_t> widths(table.columns.size());
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], Width(line[i]));
  }
  std::string text = table.title + "\n";
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string gap(widths[i] - Width(line[i]), ' ');
      text += "  " + (table.columns[i].second == kNumber ? gap + line[i] : line[i] + gap);
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> Headlines(const CacheSummary& summary) {
  const Tally& total = summary.total;
  std::vector<std::pair<std::string, std::string>> figures{
      {"Builds", Count(total.builds)},
      {"Hit rate", Percent(total.Hits(), total.Compiled())},
      {"Compile time saved", FormatSeconds(total.seconds_saved)},
      {"Compile time spent", FormatSeconds(total.seconds_compiling)},
      {"Tasks run locally", Count(summary.local_tasks)},
      {"Tasks run remotely", Count(summary.remote_tasks)},
      {"Read from the store", FormatBytes(summary.bytes_from_store)},
      {"Downloaded", FormatBytes(summary.bytes_received)},
      {"Uploaded", FormatBytes(summary.bytes_sent)}};
  if (summary.failed_builds > 0)
    figures.emplace_back("Failed builds", Count(summary.failed_builds));
  if (summary.unreadable_builds > 0)
    figures.emplace_back("Unreadable records", Count(summary.unreadable_builds));
  return figures;
}

std::vector<Table> Tables(const CacheSummary& summary) {
  std::vector<Table> tables{TierTable(summary.total),
                            StageTable(summary),
                            CauseTable(summary),
                            DayTable(summary),
                            LargestOf("model", summary.by_model),
                            LargestOf("target", summary.by_target),
                            LargestOf("client", summary.by_client),
                            MissTable(summary),
                            SharedTable(summary)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

std::string TerminalReport(const CacheSummary& summary) {
  if (summary.total.builds == 0) return Format("{}\n", kNoBuilds);
  std::string text;
  for (const auto& [name, value] : Headlines(summary)) text += Format("{:<21}{}\n", name, value);
  for (const Table& table : Tables(summary)) text += "\n" + Print(table);
  return text;
}

std::string FormatTime(LogTime time) {
  const std::time_t seconds = time.time_since_epoch() / std::chrono::seconds(1);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %R", &parts)};
}

std::string FormatDay(LogTime time) {
  const std::string text = FormatTime(time);
  return text.substr(0, text.find(' '));
}

}  // namespace granary
