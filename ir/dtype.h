// The element types of tensors and scalar expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace granary {

// A bool takes one byte in memory, which holds 0 or 1.
enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
};

// "bool", "i64", "f32" and so on.
std::string_view Name(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);

int64_t ByteSize(DType dtype);

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF16; }
constexpr bool IsShortFloat(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }
constexpr bool IsSigned(DType dtype) { return dtype >= DType::kI8 && dtype <= DType::kI64; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kU8 && dtype <= DType::kU64; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }

}  // namespace granary
