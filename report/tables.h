// A summary as the tables that a person reads, in a terminal or on a page.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "report/summary.h"

namespace granary {

struct Table {
  enum class Align : uint8_t { kText, kNumber };

  struct Row {
    std::vector<std::string> cells;  // Printable.
    std::vector<double> bar;  // Its parts, in the order of Source, as fractions of the width.
  };

  std::string title;
  std::vector<std::pair<std::string, Align>> columns;
  std::vector<Row> rows;
};

inline constexpr std::string_view kNoBuilds = "The log holds no builds for this period.";

// Each figure's name, and its value.
std::vector<std::pair<std::string, std::string>> Headlines(const CacheSummary& summary);
// Those that have rows. A long one keeps only its largest, or its latest.
std::vector<Table> Tables(const CacheSummary& summary);

// The whole report.
std::string TerminalReport(const CacheSummary& summary);

// In UTC: "2026-01-31" and "2026-01-31 17:05".
std::string FormatDay(LogTime time);
std::string FormatTime(LogTime time);

}  // namespace granary
