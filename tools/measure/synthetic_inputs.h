// The data that candidates are checked and timed on.
#pragma once

#include <cstdint>
#include <string>

#include "ir/dtype.h"

namespace granary {

// Wide integers may be indices or divisors. A kernel gets the first of these that it takes.
enum class WideIntegers : uint8_t { kZerosAndOnes, kOnes, kZeros };

inline bool IsWideInteger(DType dtype) { return IsInteger(dtype) && ByteSize(dtype) > 1; }

// Floats are small multiples of 1/16 other than zero, so that sums of their products come out the
// same in any order, and nothing is subnormal.
std::string MadeUpElements(DType dtype, int64_t bytes, uint32_t seed, WideIntegers integers);

}  // namespace granary
