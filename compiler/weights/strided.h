// Elements that lie evenly spaced along each axis, and copies between two such layouts.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace granary {

// Owns nothing. The memory need not be aligned.
template <typename Byte>
struct Strided {
  Byte* first;
  std::vector<int64_t> strides;  // In bytes. A source's may be zero or negative.
};

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> extents, int64_t element_bytes);

// Uses whole cache lines on both sides, even if the layouts are transposes of each other.
void CopyStrided(const Strided<const char>& from, const Strided<char>& into,
                 std::span<const int64_t> extents, int64_t element_bytes);

}  // namespace granary
