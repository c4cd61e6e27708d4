// What the tests of a GPU's schedules share.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "ir/loops/traffic.h"
#include "tests/support/random_kernel.h"

namespace granary {

using ExtentValues = std::map<std::string, int64_t>;

// TF32 and 16-bit floats keep 11 bits, or bf16 8, and attention rounds its probabilities to them.
inline constexpr double kExact = 1e-4;
inline constexpr double kRounded = 1e-2;

// Returns the kernel whose nodes are `body` and whose result is %y. Its floats are in [-1, 1] and
// coarse enough for any type, and its integers in [-16, 16].
TestKernel KernelOf(const std::string& body, const ExtentValues& extents = {});

GpuSchedule ByRule(const TestKernel& kernel, Precision precision = Precision::kF32);
// Drops the result's versions, so that its binding alone decides.
Binding& BindingOfResult(const TestKernel& kernel, GpuSchedule& schedule);

// Interprets the loops, and fails unless they give the expected result.
Result<double> ErrorOf(const TestKernel& kernel, const LoopKernel& loops, double tolerance,
                       Traffic* traffic = nullptr);
// Returns the loops as text.
std::string ExpectComputes(const TestKernel& kernel, const GpuSchedule& schedule,
                           double tolerance = kExact);

}  // namespace granary
