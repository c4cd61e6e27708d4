// Seeded kernels and schedules, for property tests of scheduling and code generation.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "compiler/schedule/common/schedule.h"
#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {

struct TestKernel {
  TensorProgram program;
  std::vector<TensorData> arguments;
  TensorData expected;             // From the plain loops.
  std::vector<int64_t> variables;  // The values of the program's.
};

// The first result of `function`, whose weights become further parameters. Each variable must be an
// extent of a parameter.
TestKernel MakeTestKernel(Function function, std::vector<TensorData> arguments);

// A whole random graph as one kernel, which is more than fusion would ever ask for.
TestKernel RandomKernel(uint32_t seed);

// One of the kernels in which symbolic extents meet tiles, with random values for them, zero too.
TestKernel SymbolicKernel(uint32_t seed);

// Any that BuildLoops accepts.
Schedule RandomSchedule(const TensorProgram& program, std::mt19937& random);

// The arguments in the layouts of `variant`, each flat.
std::vector<TensorData> Packed(const std::vector<TensorData>& arguments, const Variant& variant);

}  // namespace granary
