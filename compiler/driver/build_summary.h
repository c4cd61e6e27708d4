// What a build has to say for itself.
#pragma once

#include <cstddef>

#include "cache/build_record.h"
#include "scheduler/job.h"

namespace granary {

struct KernelCounts {
  size_t total = 0;   // Calls in the plan.
  size_t unique = 0;  // The sum of the next four.
  size_t local_hits = 0;
  size_t remote_hits = 0;
  size_t compiled_locally = 0;
  size_t compiled_remotely = 0;
  double seconds_saved = 0;  // What the hits once took to compile.

  void AddDistinct(const Outcome& kernel) {
    const Source source = kernel.source;
    ++unique;
    local_hits += source == Source::kLocalHit;
    remote_hits += source == Source::kRemoteHit;
    compiled_locally += source == Source::kCompiledLocally;
    compiled_remotely += source == Source::kCompiledRemotely;
    if (IsHit(source)) seconds_saved += kernel.seconds;
  }
};

struct BuildSummary {
  KernelCounts counts;
  BuildRecord record;  // Whoever logs it adds its end, and what the farm has to do with it.
};

}  // namespace granary
