// What a finished build reports: where its kernels came from, and its record for the build log.
#pragma once

#include <cstddef>

#include "cache/build_record.h"
#include "cache/provenance.h"
#include "scheduler/job.h"

namespace granary {

struct KernelCounts {
  size_t calls = 0;          // Counts the calls of kernels in the plan.
  SourceCounts distinct;     // Counts each distinct kernel once.
  double seconds_saved = 0;  // The time that the cache hits took when they were compiled.

  void AddDistinct(const Outcome& kernel) {
    distinct.Add(kernel.source);
    if (IsHit(kernel.source)) seconds_saved += kernel.seconds;
  }
};

struct BuildSummary {
  KernelCounts counts;
  BuildRecord record;  // The caller that logs it fills in the end time and the farm's figures.
};

}  // namespace granary
