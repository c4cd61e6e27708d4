// Seeded graphs for property tests. They are small enough to evaluate, and spelled as the importer
// spells them, so that every pass finds work.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Between -1 and 1.
TensorData RandomFloats(std::vector<int64_t> shape, std::mt19937& random);

struct RandomGraph {
  Function function;
  std::vector<TensorData> arguments;  // On which every value is finite.
};

// Static, and without effects.
RandomGraph MakeRandomGraph(uint32_t seed);

// With symbolic extents, sequential primitives and every effect. At some sizes a kRequire fails.
Function MakeDynamicRandomGraph(uint32_t seed);
// For parameters that are floats. Each variable gets a size from 0 to 17.
std::vector<TensorData> RandomArguments(const Function& function, uint32_t seed);

// The largest difference, as a share of the largest expected value if that is above 1.
double Difference(const TensorData& expected, const TensorData& actual);

// The same static graph with other origins, its nodes in another order, and zeros for all weights.
Function Disguise(const Function& function, uint32_t seed);

}  // namespace granary
