// Says which number each code of an encoded type stands for, and how files pack narrow codes.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/dtype.h"
#include "ir/tensor_data.h"

namespace granary {

struct Encoding {
  enum class Kind : uint8_t {
    kSigned,  // Two's complement.
    kUnsigned,
    kFloat,       // A sign, an exponent and a mantissa, with subnormals, as in IEEE 754.
    kPowerOfTwo,  // An exponent alone.
  };

  DType key;
  Kind kind;
  uint8_t largest;  // The code of the largest finite number.
  // The code after `largest` is what an overflow gives, if it does not saturate: an infinity, or
  // else NaN. A type without NaN always saturates.
  std::optional<uint8_t> nan;
  int bias = 0;
  int mantissa_bits = 0;
  bool has_infinity = false;

  bool IsInteger() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }
  int SignBit() const { return 1 << (BitSize(key) - 1); }
  int Mask() const { return (1 << BitSize(key)) - 1; }

  // Returns the number that the code in `byte` stands for. An f32 holds each one exactly.
  float Decode(uint8_t byte) const;
  // These return the least and the greatest finite number.
  float Min() const;
  float Max() const { return Decode(largest); }
};

// `dtype` must be encoded.
const Encoding& EncodingOf(DType dtype);

// Returns the size of `count` elements when they are packed.
int64_t PackedBytes(DType dtype, int64_t count);

// These pack and unpack a tensor whose elements are narrower than a byte, and return any other as
// it is.
TensorData Packed(const TensorData& tensor);
TensorData Unpacked(const TensorData& tensor);

}  // namespace granary
