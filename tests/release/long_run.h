// The tests here have a quick form, for every change, and a long one:
//
//   tools/bazel test //tests/release --config=long [--test_env=SEED=N]
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace granary {

inline int64_t QuickOrLong(int64_t quick, int64_t long_form) {
  return std::getenv("LONG_RUN") == nullptr ? quick : long_form;
}

inline uint32_t Seed() {
  const char* seed = std::getenv("SEED");
  return seed == nullptr ? 1 : std::stoul(seed);
}

}  // namespace granary
