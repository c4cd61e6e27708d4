// Summarises repeated timings by their median.
#pragma once

#include <algorithm>
#include <vector>

namespace granary {

// Requires at least one value.
inline double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace granary
