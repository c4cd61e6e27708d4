// Scalar holds one element of any type, for constants and for the interpreter. The functions here
// move it to and from memory, and between types.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "ir/dtype.h"

namespace granary {

// A Scalar does not record its type. A float is stored as the bits of a double, and an integer, a
// bool or a code's byte is extended to 64 bits.
struct Scalar {
  int64_t integer = 0;

  static Scalar Real(double value) { return {std::bit_cast<int64_t>(value)}; }
  double real() const { return std::bit_cast<double>(integer); }
};

// These read and write element `index` of an array of `dtype`, which need not be aligned. They do
// not check bounds.
Scalar ReadScalar(DType dtype, std::string_view elements, int64_t index);
void WriteScalar(DType dtype, char* elements, int64_t index, Scalar value);

// Rounds a float, or wraps an integer, to what `dtype` can hold.
Scalar Narrow(DType dtype, Scalar value);

// These convert `value` with the semantics of ExprKind::kCast, and of ExprKind::kBitCast.
Scalar ConvertScalar(DType from, DType into, Scalar value);
Scalar BitCastScalar(DType from, DType into, Scalar value);

}  // namespace granary
