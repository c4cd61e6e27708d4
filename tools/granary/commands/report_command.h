// `granary report` shows what the cache saved, from the store's build log. report/ has the tables.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "cache/local_store.h"

namespace granary {

struct ReportOptions {
  StoreOptions store;
  std::chrono::sys_seconds since;
  bool is_json = false;
  std::filesystem::path html;  // None if empty.
  double min_hit_rate = 0;
};

// Parses a day in UTC such as 2026-01-31, or an age such as 30m, 12h or 7d.
Result<std::chrono::sys_seconds> ParseSince(const std::string& text);

Status RunReport(const ReportOptions& options);

}  // namespace granary
