// Seeded kernels and schedules, for property tests of scheduling and code generation.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "compiler/schedule/common/schedule.h"
#include "compiler/target/target.h"
#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {

struct TestKernel {
  TensorProgram program;
  std::vector<TensorData> arguments;
  TensorData expected;             // The reference interpreter's result.
  std::vector<int64_t> variables;  // The values of the program's symbolic extents.
};

// Returns a kernel that computes the first result of `function`, whose weights become further
// parameters. Each symbolic extent must be a whole extent of some parameter.
TestKernel MakeTestKernel(Function function, std::vector<TensorData> arguments);

// Returns a whole random graph as one kernel, which is more than fusion would ever put in one.
TestKernel RandomKernel(uint32_t seed);

// Returns one of a fixed list of kernels with symbolic extents, which get random values that
// include zero.
TestKernel SymbolicKernel(uint32_t seed);

// Returns attention with random sizes, attributes and layouts. Its masks are mostly bands, which a
// schedule can skip, and some of its inputs hold infinities and NaN.
TestKernel AttentionKernel(uint32_t seed);

// Returns a product of narrow weights, as the passes leave it for `target`. The expected result is
// that of the graph before them.
TestKernel NarrowKernel(uint32_t seed, const Target& target);

// Returns a random schedule that BuildLoops accepts.
Schedule RandomSchedule(const TensorProgram& program, std::mt19937& random);

// Returns the arguments packed as `variant` says, each as a tensor with one axis.
std::vector<TensorData> Packed(const std::vector<TensorData>& arguments, const Variant& variant);

}  // namespace granary
