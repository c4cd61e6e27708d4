#include "report/tables.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <functional>

#include "compiler/task/request.h"
#include "support/printable.h"

namespace granary {
namespace {

using enum ReportTable::Align;

constexpr size_t kMaxRows = 20;
constexpr size_t kMaxNameBytes = 48;

std::string Percent(int64_t hits, int64_t misses) {
  const std::optional<double> rate = HitRate(hits, misses);
  return rate ? Format("{:.1f}%", 100 * *rate) : "-";
}

std::string Percent(const SourceCounts& kernels) {
  return Percent(kernels.Hits(), kernels.Compiled());
}

std::string Count(int64_t count) { return std::to_string(count); }

std::string NameCell(std::string_view name) {
  if (name.empty()) return "(unnamed)";
  if (name.size() <= kMaxNameBytes) return Printable(name);
  size_t end = kMaxNameBytes - 3;
  while (end > 0 && (name[end] & 0xC0) == 0x80) --end;  // Do not split a character.
  return Printable(name.substr(0, end)) + "...";
}

double Fraction(int64_t part, int64_t whole) { return HitRate(part, whole - part).value_or(0); }

// One column of a table that has a row for each Item.
template <typename Item>
struct Column {
  std::string_view title;
  ReportTable::Align align;
  std::string (*cell)(const Item&);
};

// The builds of one day, model, target or client.
struct Group {
  std::string name;
  BuildTotals totals;
};

// A cache, with the number of kernels that were looked up in it.
struct Tier {
  std::string name;
  int64_t reached;
  int64_t hits;
};

struct StageItem : JobStageTotals {
  std::string name;
};

struct CauseItem : CauseTotals {
  MissCause cause;
};

// GroupTable replaces the first title with "day", "model" and so on.
constexpr Column<Group> kGroupColumns[] = {
    {"name", kText, [](auto& group) { return NameCell(group.name); }},
    {"builds", kNumber, [](auto& group) { return Count(group.totals.builds); }},
    {"hits", kNumber, [](auto& group) { return Count(group.totals.kernels.Hits()); }},
    {"compiled", kNumber, [](auto& group) { return Count(group.totals.kernels.Compiled()); }},
    {"hit rate", kNumber, [](auto& group) { return Percent(group.totals.kernels); }},
    {"saved", kNumber, [](auto& group) { return FormatSeconds(group.totals.seconds_saved); }},
    {"spent", kNumber, [](auto& group) { return FormatSeconds(group.totals.seconds_compiling); }},
};

constexpr Column<Tier> kTierColumns[] = {
    {"tier", kText, [](auto& tier) { return tier.name; }},
    {"reached", kNumber, [](auto& tier) { return Count(tier.reached); }},
    {"hits", kNumber, [](auto& tier) { return Count(tier.hits); }},
    {"hit rate", kNumber, [](auto& tier) { return Percent(tier.hits, tier.reached - tier.hits); }},
};

constexpr Column<StageItem> kStageColumns[] = {
    {"stage", kText, [](auto& stage) { return stage.name; }},
    {"wanted", kNumber, [](auto& stage) { return Count(stage.wanted); }},
    {"ran", kNumber, [](auto& stage) { return Count(stage.ran); }},
    {"hit rate", kNumber, [](auto& stage) { return Percent(stage.wanted - stage.ran, stage.ran); }},
};

constexpr Column<CauseItem> kCauseColumns[] = {
    {"cause", kText, [](auto& item) { return std::string(Name(item.cause)); }},
    {"kernels", kNumber, [](auto& item) { return Count(item.kernels); }},
    {"spent", kNumber, [](auto& item) { return FormatSeconds(item.seconds); }},
};

constexpr Column<CostlyMiss> kMissColumns[] = {
    {"spent", kNumber, [](auto& miss) { return FormatSeconds(miss.seconds); }},
    {"when", kNumber, [](auto& miss) { return FormatTime(miss.time); }},
    {"model", kText, [](auto& miss) { return NameCell(miss.model); }},
    {"nodes", kText, [](auto& miss) { return NameCell(miss.nodes); }},
    {"cause", kText, [](auto& miss) { return std::string(Name(miss.cause)); }},
    {"difference", kText, [](auto& miss) { return Printable(miss.difference); }},
};

constexpr Column<SharedKernel> kSharedColumns[] = {
    {"models", kNumber, [](auto& kernel) { return Count(std::ssize(kernel.models)); }},
    {"builds", kNumber, [](auto& kernel) { return Count(kernel.builds); }},
    {"saved", kNumber, [](auto& kernel) { return FormatSeconds(kernel.seconds_saved); }},
    {"key", kText, [](auto& kernel) { return kernel.key.Hex().substr(0, 12); }},
    {"nodes", kText, [](auto& kernel) { return NameCell(kernel.nodes); }},
};

template <typename Item, size_t kCount>
ReportTable MakeTable(std::string title, const Column<Item> (&columns)[kCount],
                      const std::vector<Item>& items) {
  ReportTable table{std::move(title)};
  for (const Column<Item>& column : columns)
    table.headings.push_back({std::string(column.title), column.align});
  for (const Item& item : items) {
    ReportTable::Row& row = table.rows.emplace_back();
    for (const Column<Item>& column : columns) row.cells.push_back(column.cell(item));
  }
  return table;
}

// `groups` are those to show, out of `count`. `noun` says what the builds are grouped by.
ReportTable GroupTable(std::string_view noun, const std::vector<Group>& groups, size_t count) {
  const std::string shown =
      count > groups.size() ? Format(" ({} of {})", groups.size(), count) : "";
  ReportTable table = MakeTable(Format("By {}{}", noun, shown), kGroupColumns, groups);
  table.headings.front().title = noun;
  for (size_t i = 0; i < groups.size(); ++i) {
    const SourceCounts& kernels = groups[i].totals.kernels;
    for (const Source source : kSources)
      table.rows[i].bar.push_back({source, Fraction(kernels.From(source), kernels.Total())});
  }
  return table;
}

ReportTable LargestGroups(std::string_view noun,
                          const std::map<std::string, BuildTotals>& by_name) {
  std::vector<Group> groups;
  for (const auto& [name, totals] : by_name) groups.push_back({name, totals});
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return group.totals.kernels.Total(); });
  groups.resize(std::min(groups.size(), kMaxRows));
  return GroupTable(noun, groups, by_name.size());
}

ReportTable LatestDays(const CacheSummary& summary) {
  std::vector<Group> groups;
  for (const auto& [day, totals] : summary.by_day) groups.push_back({FormatDay(day), totals});
  groups.erase(groups.begin(), groups.end() - std::min(groups.size(), kMaxRows));
  return GroupTable("day", groups, summary.by_day.size());
}

ReportTable TierTable(const SourceCounts& kernels) {
  const std::vector<Tier> tiers{
      {"local store", kernels.Total(), kernels.local_hits},
      {"remote cache", kernels.Total() - kernels.local_hits, kernels.remote_hits}};
  return MakeTable("By tier", kTierColumns, tiers);
}

ReportTable StageTable(const CacheSummary& summary) {
  std::vector<StageItem> stages;
  for (const TaskStage stage :
       {TaskStage::kLower, TaskStage::kSchedule, TaskStage::kCodegen, TaskStage::kLink}) {
    const auto found = summary.by_stage.find(Name(stage));
    if (found != summary.by_stage.end()) stages.push_back({found->second, found->first});
  }
  return MakeTable("By stage", kStageColumns, stages);
}

ReportTable CauseTable(const CacheSummary& summary) {
  std::vector<CauseItem> causes;
  for (const auto& [cause, totals] : summary.by_cause) causes.push_back({totals, cause});
  ReportTable table = MakeTable("Misses by cause", kCauseColumns, causes);
  for (size_t i = 0; i < causes.size(); ++i) {
    const double share = Fraction(causes[i].kernels, summary.total.kernels.Compiled());
    table.rows[i].bar = {
        {Source::kLocalHit, 0}, {Source::kRemoteHit, 0}, {Source::kCompiledLocally, share}};
  }
  return table;
}

// Counts characters rather than bytes, so that the columns line up.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string Print(const ReportTable& table) {
  std::vector<std::vector<std::string>> lines(1);
  for (const auto& [title, align] : table.headings) lines[0].push_back(title);
  for (const ReportTable::Row& row : table.rows) lines.push_back(row.cells);
  std::vector<size_t> widths(table.headings.size());
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], Width(line[i]));
  }
  std::string text = table.title + "\n";
  for (const auto& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string gap(widths[i] - Width(line[i]), ' ');
      text += "  " + (table.headings[i].align == kNumber ? gap + line[i] : line[i] + gap);
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> Headlines(const CacheSummary& summary) {
  const BuildTotals& total = summary.total;
  std::vector<std::pair<std::string, std::string>> figures{
      {"Builds", Count(total.builds)},
      {"Hit rate", Percent(total.kernels)},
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

std::vector<ReportTable> Tables(const CacheSummary& summary) {
  std::vector<ReportTable> tables{
      TierTable(summary.total.kernels),
      StageTable(summary),
      CauseTable(summary),
      LatestDays(summary),
      LargestGroups("model", summary.by_model),
      LargestGroups("target", summary.by_target),
      LargestGroups("client", summary.by_client),
      MakeTable("Costliest misses", kMissColumns, summary.costliest_misses),
      MakeTable("Most shared kernels", kSharedColumns, summary.most_shared)};
  std::erase_if(tables, [](const ReportTable& table) { return table.rows.empty(); });
  return tables;
}

std::string TerminalReport(const CacheSummary& summary) {
  if (summary.total.builds == 0) return Format("{}\n", kNoBuilds);
  std::string text;
  for (const auto& [name, value] : Headlines(summary)) text += Format("{:<21}{}\n", name, value);
  for (const ReportTable& table : Tables(summary)) text += "\n" + Print(table);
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
