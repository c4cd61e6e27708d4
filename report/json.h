// Writes the reports that programs read. docs/formats/report.md lists their fields, and within a
// version a field may be added but not removed or changed.
#pragma once

#include <span>
#include <string>

#include "report/summary.h"
#include "support/timeline.h"

namespace granary {

// Returns the output of `granary report --json`.
std::string JsonReport(const CacheSummary& summary);

// Returns the output of `granary explain --json`. `build` holds only the kernels that miss, one for
// each of `misses`.
std::string JsonExplanation(const BuildRecord& build, size_t unique_kernels,
                            std::span<const Miss> misses);

// Returns the timeline in the Trace Event format, which Perfetto opens.
std::string JsonTrace(const Timeline& timeline);

}  // namespace granary
