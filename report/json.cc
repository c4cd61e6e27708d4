#include "report/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/tables.h"

namespace granary {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

// A name may be any bytes, and JSON holds only UTF-8.
std::string Dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json Rate(int64_t hits, int64_t misses) {
  const std::optional<double> rate = HitRate(hits, misses);
  return rate ? Json(*rate) : Json();
}

Json Time(LogTime time) { return time.time_since_epoch() / std::chrono::seconds(1); }

Json WithTotals(Json json, const BuildTotals& totals) {
  json["builds"] = totals.builds;
  json["kernels"] = {{"unique", totals.kernels.Total()},
                     {"local_hits", totals.kernels.local_hits},
                     {"remote_hits", totals.kernels.remote_hits},
                     {"compiled_locally", totals.kernels.compiled_locally},
                     {"compiled_remotely", totals.kernels.compiled_remotely}};
  json["hit_rate"] = Rate(totals.kernels.Hits(), totals.kernels.Compiled());
  json["seconds_saved"] = totals.seconds_saved;
  json["seconds_compiling"] = totals.seconds_compiling;
  return json;
}

Json ListOf(const auto& items, auto describe) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

Json TotalsByName(const char* what, const std::map<std::string, BuildTotals>& by_name) {
  return ListOf(by_name,
                [&](const auto& named) { return WithTotals({{what, named.first}}, named.second); });
}

}  // namespace

std::string JsonReport(const CacheSummary& summary) {
  const BuildTotals& total = summary.total;
  const int64_t remote_hits = total.kernels.remote_hits;
  Json json = WithTotals({{"version", kVersion}}, total);
  json["failed_builds"] = summary.failed_builds;
  json["unreadable_records"] = summary.unreadable_builds;
  json["tasks_run"] = {{"local", summary.local_tasks}, {"remote", summary.remote_tasks}};
  json["bytes"] = {{"from_store", summary.bytes_from_store},
                   {"downloaded", summary.bytes_received},
                   {"uploaded", summary.bytes_sent}};
  json["hit_rate_by_tier"] = {
      {"local", Rate(total.kernels.local_hits, remote_hits + total.kernels.Compiled())},
      {"remote", Rate(remote_hits, total.kernels.Compiled())}};
  json["by_stage"] = ListOf(summary.by_stage, [](const auto& named) -> Json {
    const auto [wanted, ran] = named.second;
    return {{"stage", named.first},
            {"wanted", wanted},
            {"ran", ran},
            {"hit_rate", Rate(wanted - ran, ran)}};
  });
  json["by_model"] = TotalsByName("model", summary.by_model);
  json["by_target"] = TotalsByName("target", summary.by_target);
  json["by_client"] = TotalsByName("client", summary.by_client);
  json["by_day"] = ListOf(summary.by_day, [](const auto& dated) {
    return WithTotals({{"day", FormatDay(dated.first)}}, dated.second);
  });
  json["by_cause"] = ListOf(summary.by_cause, [](const auto& entry) -> Json {
    return {{"cause", Name(entry.first)},
            {"kernels", entry.second.kernels},
            {"seconds", entry.second.seconds}};
  });
  json["costliest_misses"] = ListOf(summary.costliest_misses, [](const CostlyMiss& miss) -> Json {
    return {{"time", Time(miss.time)},   {"model", miss.model},
            {"nodes", miss.nodes},       {"seconds", miss.seconds},
            {"cause", Name(miss.cause)}, {"difference", miss.difference}};
  });
  json["most_shared"] = ListOf(summary.most_shared, [](const SharedKernel& kernel) -> Json {
    return {{"key", kernel.key.Hex()},
            {"nodes", kernel.nodes},
            {"models", kernel.models.size()},
            {"builds", kernel.builds},
            {"seconds_saved", kernel.seconds_saved}};
  });
  return Dump(json);
}

std::string JsonExplanation(const BuildRecord& build, size_t unique_kernels,
                            std::span<const Miss> misses) {
  Json list = Json::array();
  for (size_t i = 0; i < misses.size(); ++i) {
    const TaskRecord& kernel = build.tasks[i];
    Json nearest;
    if (const LoggedKernel& earlier = misses[i].nearest; earlier.kernel) {
      nearest = {{"key", earlier.kernel->key.Hex()},
                 {"model", earlier.build->model},
                 {"time", Time(earlier.build->end)}};
    }
    list.push_back({{"key", kernel.key.Hex()},
                    {"nodes", NodesOf(kernel)},
                    {"cause", Name(misses[i].cause)},
                    {"difference", Describe(misses[i], build, kernel)},
                    {"nearest", nearest}});
  }
  return Dump({{"version", kVersion},
               {"model", build.model},
               {"target", build.target},
               {"unique", unique_kernels},
               {"misses", list}});
}

std::string JsonTrace(const Timeline& timeline) {
  std::vector<Timeline::Span> spans = timeline.spans();
  std::ranges::stable_sort(spans, {}, &Timeline::Span::start);
  const auto microseconds = [&](Timeline::Clock::time_point time) {
    return std::chrono::floor<std::chrono::microseconds>(time - spans.front().start).count();
  };
  // Spans in one row must not overlap, so each track has as many rows as it needs.
  struct Row {
    int id;
    Timeline::Clock::time_point end;
  };
  std::map<std::string, std::vector<Row>> tracks;
  int row_count = 0;
  Json events = Json::array();
  for (const Timeline::Span& span : spans) {
    std::vector<Row>& rows = tracks[span.track];
    auto row = std::ranges::find_if(rows, [&](const Row& some) { return some.end <= span.start; });
    if (row == rows.end()) {
      row = rows.insert(row, Row{++row_count});
      events.push_back({{"ph", "M"},
                        {"name", "thread_name"},
                        {"pid", 1},
                        {"tid", row->id},
                        {"args", {{"name", span.track}}}});
    }
    row->end = span.end;
    events.push_back({{"ph", "X"},
                      {"name", span.name},
                      {"cat", span.track},
                      {"pid", 1},
                      {"tid", row->id},
                      {"ts", microseconds(span.start)},
                      {"dur", microseconds(span.end) - microseconds(span.start)}});
  }
  return Dump({{"traceEvents", events}}, -1);
}

}  // namespace granary
