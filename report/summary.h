// What the cache saved over many builds. docs/reports.md says what each figure counts.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cache/build_record.h"
#include "report/history.h"

namespace granary {

// Counts each build's distinct kernels, and a server's actions.
struct Tally {
  int64_t builds = 0;
  std::array<int64_t, 4> kernels{};  // By Source.
  double seconds_saved = 0;
  double seconds_compiling = 0;

  int64_t From(Source source) const { return kernels[std::to_underlying(source)]; }
  int64_t Hits() const { return From(Source::kLocalHit) + From(Source::kRemoteHit); }
  int64_t Compiled() const {
    return From(Source::kCompiledLocally) + From(Source::kCompiledRemotely);
  }
};

// Nothing if nothing was asked.
std::optional<double> HitRate(int64_t hits, int64_t misses);

struct StageTally {
  int64_t wanted = 0;
  int64_t ran = 0;
};

struct CauseTally {
  int64_t kernels = 0;
  double seconds = 0;
};

struct CostlyMiss {
  LogTime time;
  std::string model;
  std::string nodes;
  double seconds;
  Cause cause;
  std::string difference;
};

struct SharedKernel {
  Digest key;
  std::string nodes;  // In the first model that had it.
  std::set<std::string> models;
  int64_t builds = 0;
  double seconds_saved = 0;
};

struct CacheSummary {
  Tally total;
  int64_t failed_builds = 0;
  int64_t unreadable_builds = 0;
  int64_t local_tasks = 0;  // Stages and links.
  int64_t remote_tasks = 0;
  int64_t bytes_from_store = 0;
  int64_t bytes_received = 0;
  int64_t bytes_sent = 0;
  std::map<std::string, StageTally, std::less<>> by_stage;
  std::map<std::string, Tally> by_model;
  std::map<std::string, Tally> by_target;
  std::map<std::string, Tally> by_client;
  std::map<std::chrono::sys_days, Tally> by_day;
  std::map<Cause, CauseTally> by_cause;
  std::vector<CostlyMiss> costliest_misses;
  std::vector<SharedKernel> most_shared;
};

class Summariser {
 public:
  // Earlier builds are not counted, but still explain misses.
  explicit Summariser(LogTime since = {}) : since_(since) {}

  // Oldest first.
  void Add(const BuildRecord& build);
  CacheSummary Finish(size_t unreadable_builds) &&;

 private:
  void Count(const BuildRecord& build);
  void CountStages(const TaskRecord& task);
  void CountMiss(const BuildFacts& build, const TaskRecord& kernel);

  LogTime since_;
  History history_;
  std::set<std::string> own_invocations_;
  std::map<Digest, SharedKernel> kernels_;
  CacheSummary summary_;
};

}  // namespace granary
