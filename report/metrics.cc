#include "report/metrics.h"

#include "support/format.h"
#include "support/printable.h"

namespace granary {
namespace {

std::string LabelValue(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : Printable(text))
    quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + '"';
}

std::string Header(std::string_view name, std::string_view type, std::string_view help) {
  return Format("# HELP granary_{0} {1}\n# TYPE granary_{0} {2}\n", name, help, type);
}

}  // namespace

std::string Metrics(const ServerActivity& activity) {
  std::string text;
  const auto counter = [&](std::string_view name, auto ClientCounts::* count,
                           std::string_view help) {
    text += Header(name, "counter", help);
    for (const auto& [caller, counts] : activity.counts) {
      text += Format("granary_{}{{client={},model={}}} {}\n", name, LabelValue(caller.first),
                     LabelValue(caller.second), counts.*count);
    }
  };
  counter("hits_total", &ClientCounts::hits, "Actions that were answered from the cache.");
  counter("misses_total", &ClientCounts::misses, "Lookups that found nothing.");
  counter("executions_total", &ClientCounts::executions, "Actions that ran here and succeeded.");
  counter("uploads_total", &ClientCounts::uploads, "Results that clients wrote.");
  counter("saved_seconds_total", &ClientCounts::seconds_saved, "The time that the hits once took.");
  counter("executing_seconds_total", &ClientCounts::seconds_executing,
          "The time that the executions took.");
  counter("result_bytes_total", &ClientCounts::result_bytes,
          "The size of the hits' and executions' output files.");

  const auto gauge = [&](std::string_view name, uint64_t value, std::string_view help) {
    text += Header(name, "gauge", help) + Format("granary_{} {}\n", name, value);
  };
  gauge("store_bytes", activity.store_bytes, "What the store holds.");
  gauge("store_limit_bytes", activity.store_max_bytes, "What the store may hold.");
  return text;
}

}  // namespace granary
