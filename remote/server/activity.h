// Holds the counters of what a server has done since it started, for its /metrics page.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace granary {

struct ClientCounts {
  int64_t hits = 0;
  int64_t misses = 0;
  int64_t executions = 0;
  int64_t uploads = 0;
  double seconds_saved = 0;
  double seconds_executing = 0;
  double result_bytes = 0;
};

// The key is the client's tool, and its model or Bazel target.
using CountsByCaller = std::map<std::pair<std::string, std::string>, ClientCounts>;

struct ServerActivity {
  CountsByCaller counts;
  uint64_t store_bytes = 0;
  uint64_t store_max_bytes = 0;
};

}  // namespace granary
