// What programs read. docs/formats/report.md lists the fields.
#pragma once

#include <span>
#include <string>

#include "report/summary.h"
#include "support/timeline.h"

namespace granary {

std::string JsonReport(const CacheSummary& summary);

// `build` holds only the kernels that miss, one for each of `misses`.
std::string JsonExplanation(const BuildRecord& build, size_t unique_kernels,
                            std::span<const Miss> misses);

// In the Trace Event format, which Perfetto opens.
std::string JsonTrace(const Timeline& timeline);

}  // namespace granary
