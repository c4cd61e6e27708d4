#include "ir/graph/block_coding.h"

#include <numeric>

#include "ir/expr/simplify.h"

namespace granary {

BlockCoding::BlockCoding(const Attributes& dequantize, DType zero_point_type)
    : codes{1, dequantize.bits},
      scales{dequantize.block, 0},
      zero_points{dequantize.block, zero_point_type == DType::kU8 ? dequantize.bits : 0},
      shape_(dequantize.shape),
      axis_(dequantize.axis),
      descends_(dequantize.descends) {}

Shape BlockCoding::ShapeOf(const Fields& fields) const {
  Shape shape = shape_;
  shape[axis_] = Simplify(CeilDiv(shape[axis_], fields.Span()));
  return shape;
}

Expr BlockCoding::LowestBit(const Fields& fields, const Expr& index) const {
  const Expr offset = FloorMod(FloorDiv(index, fields.repeats), fields.PerElement()) * fields.bits;
  return descends_ ? 8 - fields.bits - offset : offset;
}

int64_t BlockCoding::LowestBit(const Fields& fields, int64_t index) const {
  const int64_t offset = index / fields.repeats % fields.PerElement() * fields.bits;
  return descends_ ? 8 - fields.bits - offset : offset;
}

std::optional<int64_t> BlockCoding::Int8Group() const {
  constexpr int64_t kLongest = 32;
  const auto extents = StaticExtents(shape_);
  if (!extents || extents->size() != 2 || axis_ != 0 || descends_) return std::nullopt;
  const int64_t group = std::gcd(std::gcd(scales.repeats, extents->front()), kLongest);
  if (group % (DotLength(DType::kU8) * codes.PerElement()) != 0) return std::nullopt;
  return group;
}

}  // namespace granary
