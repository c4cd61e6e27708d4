// One element of any type, as constants and the interpreter hold it.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "ir/dtype.h"

namespace granary {

// Does not know its type. Floats are widened to double, and integers and bools to 64 bits.
struct Scalar {
  int64_t integer = 0;

  static Scalar Real(double value) { return {std::bit_cast<int64_t>(value)}; }
  double real() const { return std::bit_cast<double>(integer); }
};

// The memory need not be aligned.
Scalar ReadScalar(DType dtype, std::string_view elements, int64_t index);
void WriteScalar(DType dtype, char* elements, int64_t index, Scalar value);

// Rounds a float, or wraps an integer, to what `dtype` can hold.
Scalar Narrow(DType dtype, Scalar value);

// As ExprKind::kCast does.
Scalar ConvertScalar(DType from, DType into, Scalar value);

}  // namespace granary
