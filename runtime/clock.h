#pragma once

#include <stdint.h>
#include <time.h>

namespace granary::runtime {

inline int64_t Nanoseconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

}  // namespace granary::runtime
