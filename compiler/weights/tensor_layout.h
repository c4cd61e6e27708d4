// The order in which a tensor's elements lie in memory. Kernels index a weight by its layout, and
// the weights file is written by it, so the two cannot disagree.
//
// A layout splits some of the tensor's axes in two, reorders the resulting axes, and stores that
// array in row-major order. Where a split does not divide its axis, zeros pad the array. The
// constructor is the only place that knows which splits a layout has: the size, the index map and
// the copies all follow from its list of stored axes.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/weights/strided.h"
#include "ir/dtype.h"
#include "ir/expr/shape.h"
#include "ir/tensor_data.h"

namespace granary {

// Says how a tensor is packed. A `width` of 0 gives row-major order. A positive one, which needs at
// least one axis, packs it as BLIS packs its B matrix, in panels of that many columns:
//
//   [rest..., k, n]  is stored as  [ceil(n / width), rest..., k, width].
//
// An `interleave` above 1 needs panels and two axes. It makes so many rows of each column adjacent,
// as one 32-bit operand of a dot product instruction:
//
//   [rest..., k, n]  is stored as  [ceil(n / width), rest..., ceil(k / 4), width, 4].
struct Panels {
  int64_t width = 0;
  int64_t interleave = 1;

  bool IsRowMajor() const { return width == 0; }
  auto operator<=>(const Panels&) const = default;
};

// The text is `32`, or `32 by 4` if rows are interleaved.
std::string Print(const Panels& panels);

class TensorLayout {
 public:
  TensorLayout(DType dtype, Shape shape, Panels panels);

  Panels panels() const { return panels_; }

  // Returns the shape of the stored array, padding included.
  Shape StoredShape() const;
  // Returns the size of the stored array. The shape must be static.
  int64_t StoredBytes() const;

  // The index map. Returns the offset, in elements, of the tensor's element at `indices`. The
  // result is not simplified.
  Expr Position(std::span<const Expr> indices) const;

  // Describes the stored array as three steps from the tensor: pad it at its end to `padded`,
  // reshape that to `split`, and transpose that by `order`.
  struct Rearrangement {
    Shape padded;
    Shape split;
    std::vector<int64_t> order;
  };
  Rearrangement AsRearrangement() const;

  // Returns a view of a chunk of the tensor. The view need only be valid until the next call.
  using ReadChunk = std::function<Strided<const char>(const Chunk&)>;

  // Writes one chunk of the stored array to `into`, padding included, with a few strided copies.
  // The chunk must be contiguous in memory: its extents are 1 up to some axis, and whole after it.
  // The shape must be static.
  void Fill(const Chunk& stored, const ReadChunk& read, char* into) const;

 private:
  // An axis of the stored array. Its index is (i / step) % extent, for the index i on `source`.
  struct StoredAxis {
    size_t source;
    int64_t step = 1;
    std::optional<int64_t> extent;  // Absent for the outermost part of `source`, which never wraps.
  };

  // Divides the index on the stored axis `axis` by `factor`, and appends the remainder as the
  // innermost axis. `axis` must be the outermost part of its source.
  void SplitOffInnermost(size_t axis, int64_t factor);
  // Returns the chunk of the tensor that `stored` holds. With padding, it overhangs the tensor.
  Chunk SourceOf(const Chunk& stored) const;
  void CopyElements(Chunk stored, const ReadChunk& read, Strided<char> into) const;

  DType dtype_;
  Shape shape_;
  Panels panels_;
  std::vector<StoredAxis> axes_;  // Outermost first. The parts of one source keep their order.
};

// Returns the words that follow a tensor's type in Describe(WeightsLayout), which are none for
// row-major order. The weights file's fingerprint depends on them.
std::string Describe(const TensorLayout& layout);

// Returns whether a tensor packs into the same bytes before and after a reshape, in any panels that
// a product may ask for.
bool ReshapeKeepsPanels(DType dtype, const Shape& from, const Shape& into);

// Returns the stored array of a tensor that is in memory, as a tensor with one axis.
TensorData PackTensor(const TensorData& tensor, Panels panels);

}  // namespace granary
