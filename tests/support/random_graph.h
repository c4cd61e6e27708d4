// Generates seeded random graphs for property tests. They are small enough to evaluate, and they
// decompose operators as the importer does, so that the passes find something to rewrite.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Returns f32 values that are uniform between -1 and 1.
TensorData RandomFloats(std::vector<int64_t> shape, std::mt19937& random);

struct RandomGraph {
  Function function;
  std::vector<TensorData> arguments;  // With these, every value in the function is finite.
};

// Returns a graph with static shapes and no effects.
RandomGraph MakeRandomGraph(uint32_t seed);

// Returns a graph with symbolic extents, sequential primitives, and effects other than extern
// calls. At some sizes, one of its kRequire nodes fails.
Function MakeDynamicRandomGraph(uint32_t seed);
// Returns arguments for a function with f32 parameters. Each variable gets a size from 0 to 17.
std::vector<TensorData> RandomArguments(const Function& function, uint32_t seed);

// Returns the largest absolute difference, divided by the largest expected magnitude if that is
// above 1. It is infinite if the shapes differ.
double Difference(const TensorData& expected, const TensorData& actual);

// Returns the same static graph with other origins, another order of nodes, and zeros for weights.
Function Disguise(const Function& function, uint32_t seed);

}  // namespace granary
