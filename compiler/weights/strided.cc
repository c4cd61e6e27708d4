#include "compiler/weights/strided.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "support/error.h"

namespace granary {
namespace {

struct CopyAxis {
  int64_t extent;
  int64_t from_stride;
  int64_t into_stride;
};

// Copies one plane. `columns` is the axis that is contiguous in the destination, and `rows` is the
// one with the smallest stride in the source among the others.
using PlaneCopy = void(const char* from, char* into, CopyAxis rows, CopyAxis columns);

void CopyRows(const char* from, char* into, CopyAxis rows, CopyAxis columns) {
  for (int64_t row = 0; row < rows.extent; ++row) {
    std::memcpy(into + (row * rows.into_stride), from + (row * rows.from_stride),
                columns.extent * columns.into_stride);
  }
}

// A blocked transpose. Each tile is read along the source's cache lines and written along the
// destination's. It goes through a buffer because strides are often powers of two, which make cache
// lines evict each other.
template <size_t kBytes>
void CopyTiles(const char* from, char* into, CopyAxis rows, CopyAxis columns) {
  constexpr int64_t kSide = 16;
  std::array<std::array<std::array<char, kBytes>, kSide>, kSide> tile;
  for (int64_t top = 0; top < rows.extent; top += kSide) {
    const int64_t height = std::min(kSide, rows.extent - top);
    for (int64_t left = 0; left < columns.extent; left += kSide) {
      const int64_t width = std::min(kSide, columns.extent - left);
      for (int64_t x = 0; x < width; ++x) {
        const char* line = from + (top * rows.from_stride) + ((left + x) * columns.from_stride);
        for (int64_t y = 0; y < height; ++y) {
          std::memcpy(&tile[y][x], line + (y * rows.from_stride), kBytes);
        }
      }
      for (int64_t y = 0; y < height; ++y) {
        char* line = into + ((top + y) * rows.into_stride) + (left * kBytes);
        if (width == kSide) {
          std::memcpy(line, &tile[y], kSide * kBytes);
        } else {
          std::memcpy(line, &tile[y], width * kBytes);
        }
      }
    }
  }
}

PlaneCopy* ChoosePlaneCopy(const CopyAxis& columns) {
  if (columns.from_stride == columns.into_stride) return CopyRows;
  switch (columns.into_stride) {
    case 1:
      return CopyTiles<1>;
    case 2:
      return CopyTiles<2>;
    case 4:
      return CopyTiles<4>;
    case 8:
      return CopyTiles<8>;
    default:
      Bug("unknown element size");
  }
}

void CopyPlanes(const char* from, char* into, std::span<const CopyAxis> axes, PlaneCopy* copy) {
  if (axes.size() == 2) return copy(from, into, axes[0], axes[1]);
  for (int64_t i = 0; i < axes[0].extent; ++i) {
    CopyPlanes(from + (i * axes[0].from_stride), into + (i * axes[0].into_stride), axes.subspan(1),
               copy);
  }
}

}  // namespace

Chunk Chunk::Whole(std::vector<int64_t> extents) {
  const size_t rank = extents.size();
  return {std::vector<int64_t>(rank, 0), std::vector<int64_t>(rank, 1), std::move(extents)};
}

int64_t Chunk::ElementCount() const {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> extents, int64_t element_bytes) {
  std::vector<int64_t> strides(extents.size());
  int64_t stride = element_bytes;
  for (size_t axis = extents.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= extents[axis];
  }
  return strides;
}

Strided<const char> ViewOfChunk(std::string_view bytes, std::span<const int64_t> shape,
                                int64_t element_bytes, const Chunk& chunk) {
  const char* first = bytes.data();
  std::vector<int64_t> strides = RowMajorStrides(shape, element_bytes);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    first += chunk.starts[axis] * strides[axis];
    strides[axis] *= chunk.steps[axis];
  }
  return {first, std::move(strides)};
}

void CopyStrided(const Strided<const char>& from, const Strided<char>& into,
                 std::span<const int64_t> extents, int64_t element_bytes) {
  // Merge axes wherever both views allow it, and make sure that the last one is contiguous in the
  // destination.
  std::vector<CopyAxis> axes;
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i] == 1) continue;
    CopyAxis axis{extents[i], from.strides[i], into.strides[i]};
    if (!axes.empty() && axes.back().from_stride == axis.extent * axis.from_stride &&
        axes.back().into_stride == axis.extent * axis.into_stride) {
      axis.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  const CopyAxis single{1, element_bytes, element_bytes};
  if (axes.empty() || axes.back().into_stride != element_bytes) axes.push_back(single);
  if (axes.size() == 1) axes.insert(axes.begin(), single);

  // Loop over the other axes in the order in which the source lies in memory.
  std::sort(axes.begin(), axes.end() - 1, [](const CopyAxis& a, const CopyAxis& b) {
    return std::abs(a.from_stride) > std::abs(b.from_stride);
  });
  CopyPlanes(from.first, into.first, axes, ChoosePlaneCopy(axes.back()));
}

}  // namespace granary
