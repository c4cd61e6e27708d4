// What a build would have to compile.
#pragma once

#include <cstddef>
#include <string>

#include "cache/build_record.h"
#include "compiler/driver/source.h"
#include "scheduler/scheduler.h"

namespace granary {

struct Forecast {
  size_t unique_kernels;
  BuildRecord misses;
};

// The scheduler must have caches only.
Result<Forecast> ForecastBuild(const ModelSource& source, const std::string& name,
                               Scheduler& scheduler);

}  // namespace granary
