#pragma once

#include <chrono>
#include <random>

namespace granary {

// How long to wait before a call is tried again. It is up to a quarter more or less than `first`
// doubled so many times, so that those who failed together do not come back together.
inline std::chrono::milliseconds Backoff(std::chrono::milliseconds first, int doublings) {
  const int percent = 75 + static_cast<int>(std::random_device()() % 50);
  return first * (1 << doublings) * percent / 100;
}

}  // namespace granary
