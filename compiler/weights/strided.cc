#include "compiler/weights/strided.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace granary {
namespace {

struct Axis {
  int64_t extent;
  int64_t from_stride;
  int64_t into_stride;
};

// Copies the two innermost axes. `columns` is the destination's densest, `rows` the source's.
using PlaneCopy = void(const char* from, char* into, Axis rows, Axis columns);

void CopyRows(const char* from, char* into, Axis rows, Axis columns) {
  for (int64_t row = 0; row < rows.extent; ++row) {
    std::memcpy(into + (row * rows.into_stride), from + (row * rows.from_stride),
                columns.extent * columns.into_stride);
  }
}

// Each tile is read along the source's lines and written along the destination's. Going through a
// buffer matters because strides tend to be powers of two, whose lines evict each other.
template <size_t kBytes>
void CopyTiles(const char* from, char* into, Axis rows, Axis columns) {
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

PlaneCopy* ChoosePlaneCopy(const Axis& columns) {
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

void CopyPlanes(const char* from, char* into, std::span<const Axis> axes, PlaneCopy* copy) {
  if (axes.size() == 2) return copy(from, into, axes[0], axes[1]);
  for (int64_t i = 0; i < axes[0].extent; ++i) {
    CopyPlanes(from + (i * axes[0].from_stride), into + (i * axes[0].into_stride), axes.subspan(1),
               copy);
  }
}

}  // namespace

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> extents, int64_t element_bytes) {
  std::vector<int64_t> strides(extents.size());
  int64_t stride = element_bytes;
  for (size_t axis = extents.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= extents[axis];
  }
  return strides;
}

void CopyStrided(const Strided<const char>& from, const Strided<char>& into,
                 std::span<const int64_t> extents, int64_t element_bytes) {
  // As few axes as possible, of which the last is dense in the destination.
  std::vector<Axis> axes;
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i] == 1) continue;
    Axis axis{extents[i], from.strides[i], into.strides[i]};
    if (!axes.empty() && axes.back().from_stride == axis.extent * axis.from_stride &&
        axes.back().into_stride == axis.extent * axis.into_stride) {
      axis.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  const Axis single{1, element_bytes, element_bytes};
  if (axes.empty() || axes.back().into_stride != element_bytes) axes.push_back(single);
  if (axes.size() == 1) axes.insert(axes.begin(), single);

  // The others go in the source's order.
  std::sort(axes.begin(), axes.end() - 1, [](const Axis& a, const Axis& b) {
    return std::abs(a.from_stride) > std::abs(b.from_stride);
  });
  CopyPlanes(from.first, into.first, axes, ChoosePlaneCopy(axes.back()));
}

}  // namespace granary
