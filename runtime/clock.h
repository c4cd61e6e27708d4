// Reads the time, for spinning, profiling and progress reports.
#pragma once

#include <stdint.h>
#include <time.h>

namespace granary::runtime {

inline int64_t Nanoseconds(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now = {};
  clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

}  // namespace granary::runtime
