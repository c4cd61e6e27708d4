// Decodes tensors that are quantised in blocks. Every operator with narrow weights goes through
// Dequantize, so that the rest of the compiler meets them as one primitive. These functions
// propagate errors as those of tensor_ops.h do.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/frontend/tensor_ops.h"

namespace granary::frontend {

// Says how bytes hold unsigned codes along an axis. The last byte may be partly unused.
struct Packing {
  int64_t bits;                // 2, 4 or 8.
  Expr count;                  // The number of codes along the axis.
  bool is_high_first = false;  // By default, a byte's first code is in its lowest bits.
};

struct BlockQuantization {
  int64_t axis;
  int64_t
      block;  // So many consecutive codes along `axis` share a scale. The last block may be short.
  // Scales and zero points have the shape of the result, but with one element for each block along
  // `axis`, or else they broadcast to that. Where codes are packed, u8 zero points are packed too.
  Value scales;
  std::optional<Value> zero_points;  // They are 0 if absent.
  std::optional<Packing> packing;    // If absent, each element is one code, of any type of number.
  std::optional<Value> codebook;     // The f32 vector of the values that u8 codes stand for.
  bool admits_int8 = false;          // A product with the result may quantise its other factor.
};

// Returns (code - zero point) * scale for each code, as f32.
Result<Value> Dequantize(const Result<Value>& codes, const BlockQuantization& quantization);

// Returns the codes that `bytes` holds along `axis`, as u8.
Result<Value> UnpackCodes(const Result<Value>& bytes, int64_t axis, const Packing& packing);

}  // namespace granary::frontend
