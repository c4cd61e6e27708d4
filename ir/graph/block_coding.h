// Says where the inputs of a dequantize hold what each element of its result needs.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/dtype.h"
#include "ir/graph/op.h"

namespace granary {

class BlockCoding {
 public:
  // How one input lies along the quantised axis. A *field* is a code, a scale or a zero point.
  struct Fields {
    int64_t repeats;  // The number of consecutive elements of the result that share a field.
    int64_t bits;     // The width of a field if several are packed in a byte, and otherwise 0.

    int64_t PerElement() const { return bits == 0 ? 1 : 8 / bits; }
    // The number of consecutive elements of the result that read one element of the input.
    int64_t Span() const { return repeats * PerElement(); }
  };

  BlockCoding(const Attributes& dequantize, DType zero_point_type);

  // Returns the shape of an input that is not broadcast.
  Shape ShapeOf(const Fields& fields) const;

  // Returns the lowest bit of the packed field that the result needs at `index` along the axis.
  Expr LowestBit(const Fields& fields, const Expr& index) const;
  int64_t LowestBit(const Fields& fields, int64_t index) const;

  // Returns how many consecutive elements of the other factor share a scale in a quantized_matmul.
  // Each such group lies in one block, and meets whole 32-bit words of codes. Returns nothing if
  // the result is no static matrix with such groups along its first axis.
  std::optional<int64_t> Int8Group() const;

  const Fields codes;
  const Fields scales;
  const Fields zero_points;

 private:
  Shape shape_;
  int64_t axis_;
  bool descends_;
};

}  // namespace granary
