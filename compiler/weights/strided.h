// Strided views of arrays in memory, as in NumPy, and copies between two such views.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace granary {

// A non-empty slice of an array. Along each axis it has `extents` indices, which begin at `starts`
// and are `steps` apart.
struct Chunk {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
  std::vector<int64_t> extents;

  static Chunk Whole(std::vector<int64_t> extents);
  int64_t ElementCount() const;
};

// A view does not own its memory, which need not be aligned.
template <typename Byte>
struct Strided {
  Byte* first;
  std::vector<int64_t> strides;  // In bytes. Those of a copy's source may be zero or negative.
};

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> extents, int64_t element_bytes);

// Returns a view of one chunk of the row-major array in `bytes`.
Strided<const char> ViewOfChunk(std::string_view bytes, std::span<const int64_t> shape,
                                int64_t element_bytes, const Chunk& chunk);

// Copies an array between views that do not overlap. It reads and writes whole cache lines, even if
// one view is a transpose of the other. An element has 1, 2, 4 or 8 bytes.
void CopyStrided(const Strided<const char>& from, const Strided<char>& into,
                 std::span<const int64_t> extents, int64_t element_bytes);

}  // namespace granary
