#include "ir/expr/scalar.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace granary {
namespace {

// Calls `use` with a value of the C++ type that stores `dtype`.
auto WithStorageType(DType dtype, auto use) {
  switch (dtype) {
    case DType::kI8:
      return use(int8_t{});
    case DType::kI16:
      return use(int16_t{});
    case DType::kI32:
      return use(int32_t{});
    case DType::kI64:
      return use(int64_t{});
    case DType::kU16:
      return use(uint16_t{});
    case DType::kU32:
      return use(uint32_t{});
    case DType::kU64:
      return use(uint64_t{});
    case DType::kF16:
      return use(_Float16{});
    case DType::kBF16:
      return use(__bf16{});
    case DType::kF32:
      return use(float{});
    case DType::kF64:
      return use(double{});
    default:
      return use(uint8_t{});
  }
}

template <typename T>
Scalar Widen(T value) {
  if constexpr (std::is_integral_v<T>) {
    return {static_cast<int64_t>(value)};
  } else {
    return Scalar::Real(static_cast<double>(value));
  }
}

template <typename T>
T As(Scalar value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(value.integer);
  } else {
    return static_cast<T>(value.real());
  }
}

template <typename T>
T FromReal(double real) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(real)) return 0;
    if (real <= static_cast<double>(Limits::min())) return Limits::min();
    if (real >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<T>(real);
}

}  // namespace

Scalar ReadScalar(DType dtype, std::string_view elements, int64_t index) {
  const Scalar value = WithStorageType(dtype, [&](auto element) {
    std::memcpy(&element, &elements[index * sizeof(element)], sizeof(element));
    return Widen(element);
  });
  return dtype == DType::kBool ? Scalar{value.integer != 0} : value;
}

void WriteScalar(DType dtype, char* elements, int64_t index, Scalar value) {
  WithStorageType(dtype, [&]<typename T>(T) {
    const T element = As<T>(value);
    std::memcpy(elements + (index * sizeof(T)), &element, sizeof(T));
  });
}

Scalar Narrow(DType dtype, Scalar value) {
  if (dtype == DType::kBool) return {value.integer != 0};
  return WithStorageType(dtype, [&]<typename T>(T) { return Widen(As<T>(value)); });
}

Scalar ConvertScalar(DType from, DType into, Scalar value) {
  if (into == DType::kBool) return {IsFloat(from) ? value.real() != 0 : value.integer != 0};
  return WithStorageType(into, [&]<typename T>(T) {
    if (IsFloat(from)) return Widen(FromReal<T>(value.real()));
    if (from == DType::kU64) return Widen(static_cast<T>(static_cast<uint64_t>(value.integer)));
    return Widen(static_cast<T>(value.integer));
  });
}

Scalar BitCastScalar(DType from, DType into, Scalar value) {
  std::array<char, sizeof(Scalar)> bytes{};
  WriteScalar(from, bytes.data(), 0, value);
  return ReadScalar(into, std::string_view(bytes), 0);
}

}  // namespace granary
