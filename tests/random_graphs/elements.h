// Inputs that are hard on arithmetic, and a comparison that holds each element to its own accuracy.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "support/error.h"

namespace granary {

enum class Spoiler : uint8_t { kNone, kOutliersAndZeros, kNotFinite };

// Replaces some elements of f32 tensors. Scalars stay, since graphs count with them.
void Spoil(std::vector<TensorData>& tensors, Spoiler spoiler, std::mt19937& random);

// The same function, but each f32 value outside its bodies is off by a few roundings.
Function WithNoise(const Function& function, std::mt19937& random);

// Each element must be near the expected one, or be the same infinity, or NaN like it. `noisy`
// holds the same result from copies with noise. An element may be further off where they are, and
// is left open where they disagree on whether it is finite. Returns how many elements it compared.
Result<int64_t> CompareElements(const TensorData& actual, const TensorData& expected,
                                std::span<const TensorData> noisy = {});

}  // namespace granary
