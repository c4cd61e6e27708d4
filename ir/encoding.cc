#include "ir/encoding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <utility>

#include "support/error.h"

namespace granary {
namespace {

using enum Encoding::Kind;

constexpr auto kEncodings = std::to_array<Encoding>({
    {DType::kI2, kSigned, 1},
    {DType::kI4, kSigned, 7},
    {DType::kU2, kUnsigned, 3},
    {DType::kU4, kUnsigned, 15},
    {DType::kF4E2M1, kFloat, 0x07, std::nullopt, 1, 1},
    {DType::kF6E2M3, kFloat, 0x1f, std::nullopt, 1, 3},
    {DType::kF6E3M2, kFloat, 0x1f, std::nullopt, 3, 2},
    {DType::kF8E4M3FN, kFloat, 0x7e, 0x7f, 7, 3},
    {DType::kF8E4M3FNUZ, kFloat, 0x7f, 0x80, 8, 3},
    {DType::kF8E5M2, kFloat, 0x7b, 0x7e, 15, 2, true},
    {DType::kF8E5M2FNUZ, kFloat, 0x7f, 0x80, 16, 2},
    {DType::kF8E8M0, kPowerOfTwo, 0xfe, 0xff, 127},
});

float MagnitudeOf(const Encoding& encoding, int code) {
  using Limits = std::numeric_limits<float>;
  if (encoding.has_infinity && code == encoding.largest + 1) return Limits::infinity();
  if (code > encoding.largest) return Limits::quiet_NaN();
  // A subnormal has the exponent of the least normal number, without its leading one.
  const int exponent = std::max(code >> encoding.mantissa_bits, 1);
  const int significand = code - ((exponent - 1) << encoding.mantissa_bits);
  return std::ldexp(static_cast<float>(significand),
                    exponent - encoding.bias - encoding.mantissa_bits);
}

// Copies codes that lie `from_stride` bits apart, so that they lie `into_stride` bits apart.
SharedBytes Respaced(const TensorData& tensor, int64_t from_stride, int64_t into_stride) {
  const int64_t count = std::ranges::fold_left(tensor.shape, int64_t{1}, std::multiplies());
  std::string bytes(((count * into_stride) + 7) / 8, '\0');
  for (int64_t index = 0; index < count; ++index) {
    for (int64_t bit = 0; bit < BitSize(tensor.dtype); ++bit) {
      const int64_t from = (index * from_stride) + bit;
      const int64_t into = (index * into_stride) + bit;
      const int value = (static_cast<uint8_t>(tensor.bytes.view[from / 8]) >> (from % 8)) & 1;
      bytes[into / 8] = static_cast<char>(bytes[into / 8] | (value << (into % 8)));
    }
  }
  return SharedBytes::Own(std::move(bytes));
}

}  // namespace

float Encoding::Decode(uint8_t byte) const {
  const int code = byte & Mask();
  if (code == nan) return std::numeric_limits<float>::quiet_NaN();
  switch (kind) {
    case kSigned:
      return static_cast<float>((code ^ SignBit()) - SignBit());
    case kUnsigned:
      return static_cast<float>(code);
    case kFloat:
      return code < SignBit() ? MagnitudeOf(*this, code) : -MagnitudeOf(*this, code - SignBit());
    case kPowerOfTwo:
      return std::ldexp(1.0F, code - bias);
  }
  std::unreachable();
}

float Encoding::Min() const {
  return kind == kFloat ? -Max() : Decode(kind == kSigned ? SignBit() : 0);
}

const Encoding& EncodingOf(DType dtype) {
  GRANARY_CHECK(IsEncoded(dtype));
  return *std::ranges::find(kEncodings, dtype, &Encoding::key);
}

int64_t PackedBytes(DType dtype, int64_t count) { return ((count * BitSize(dtype)) + 7) / 8; }

TensorData Packed(const TensorData& tensor) {
  if (tensor.is_packed || BitSize(tensor.dtype) >= 8) return tensor;
  return {tensor.dtype, tensor.shape, Respaced(tensor, 8, BitSize(tensor.dtype)), true};
}

TensorData Unpacked(const TensorData& tensor) {
  if (!tensor.is_packed) return tensor;
  return {tensor.dtype, tensor.shape, Respaced(tensor, BitSize(tensor.dtype), 8)};
}

}  // namespace granary
