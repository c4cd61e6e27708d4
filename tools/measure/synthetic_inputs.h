// Generates the data on which candidates are checked and timed.
#pragma once

#include <cstdint>
#include <string>

#include "ir/dtype.h"

namespace granary {

// The values of integers wider than a byte. They may be indices or divisors, so the benchmark tries
// each choice until the kernel runs without a fault.
enum class WideIntegers : uint8_t { kZerosAndOnes, kOnes, kZeros };

inline bool IsWideInteger(DType dtype) { return IsInteger(dtype) && ByteSize(dtype) > 1; }

// Returns `bytes` bytes of pseudo-random elements. Floats are small non-zero multiples of 1/16, so
// sums of their products are the same in any order, and nothing is subnormal.
std::string SyntheticElements(DType dtype, int64_t bytes, uint32_t seed, WideIntegers integers);

}  // namespace granary
