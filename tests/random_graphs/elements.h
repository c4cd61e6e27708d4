// Makes inputs that are numerically difficult, and compares results with a bound for each element
// that follows its sensitivity to rounding.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "support/error.h"

namespace granary {

enum class SpecialValues : uint8_t { kNone, kOutliersAndZeros, kNotFinite };

// Replaces some elements of f32 tensors with special values. Scalars are kept, because graphs use
// them as counts.
void InjectSpecialValues(std::vector<TensorData>& tensors, SpecialValues kind,
                         std::mt19937& random);

// Returns a copy of `function` in which each f32 value outside nested bodies is perturbed by a few
// rounding errors.
Function WithNoise(const Function& function, std::mt19937& random);

// Checks that each element is near the expected one, is the same infinity, or is NaN like it.
// `noisy` holds the same result from copies that WithNoise made. An element's bound grows with
// their deviation, and it is skipped if they disagree on whether it is finite. Returns how many
// elements were compared.
Result<int64_t> CompareWithNoise(const TensorData& actual, const TensorData& expected,
                                 std::span<const TensorData> noisy = {});

}  // namespace granary
