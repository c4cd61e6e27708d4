// The element types of tensors and scalar expressions. Each type's properties are its row in
// kDTypes, which the predicates below read.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/enum_table.h"

namespace granary {

// Every element occupies whole bytes in memory. A bool's byte holds 0 or 1.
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
  kI2,
  kI4,
  kU2,
  kU4,
  kF4E2M1,
  kF6E2M3,
  kF6E3M2,
  kF8E4M3FN,
  kF8E4M3FNUZ,
  kF8E5M2,
  kF8E5M2FNUZ,
  kF8E8M0,
};

enum class DTypeClass : uint8_t {
  kBool,
  kSigned,
  kUnsigned,
  kFloat,
  // An element is a *code* in the low bits of a byte, whose other bits mean nothing. Primitives
  // only move codes and bit-cast them, so they are neither integers nor floats to the predicates
  // below. ir/encoding.h says which number each stands for.
  kEncoded,
};

struct DTypeInfo {
  DType key;
  std::string_view name;  // The IRs and the manifest print this name.
  DTypeClass type_class;
  int64_t bits;
};

inline constexpr auto kDTypes = MakeEnumTable<DTypeInfo>({
    {DType::kBool, "bool", DTypeClass::kBool, 8},
    {DType::kI8, "i8", DTypeClass::kSigned, 8},
    {DType::kI16, "i16", DTypeClass::kSigned, 16},
    {DType::kI32, "i32", DTypeClass::kSigned, 32},
    {DType::kI64, "i64", DTypeClass::kSigned, 64},
    {DType::kU8, "u8", DTypeClass::kUnsigned, 8},
    {DType::kU16, "u16", DTypeClass::kUnsigned, 16},
    {DType::kU32, "u32", DTypeClass::kUnsigned, 32},
    {DType::kU64, "u64", DTypeClass::kUnsigned, 64},
    {DType::kF16, "f16", DTypeClass::kFloat, 16},
    {DType::kBF16, "bf16", DTypeClass::kFloat, 16},
    {DType::kF32, "f32", DTypeClass::kFloat, 32},
    {DType::kF64, "f64", DTypeClass::kFloat, 64},
    {DType::kI2, "i2", DTypeClass::kEncoded, 2},
    {DType::kI4, "i4", DTypeClass::kEncoded, 4},
    {DType::kU2, "u2", DTypeClass::kEncoded, 2},
    {DType::kU4, "u4", DTypeClass::kEncoded, 4},
    {DType::kF4E2M1, "f4e2m1", DTypeClass::kEncoded, 4},
    {DType::kF6E2M3, "f6e2m3", DTypeClass::kEncoded, 6},
    {DType::kF6E3M2, "f6e3m2", DTypeClass::kEncoded, 6},
    {DType::kF8E4M3FN, "f8e4m3fn", DTypeClass::kEncoded, 8},
    {DType::kF8E4M3FNUZ, "f8e4m3fnuz", DTypeClass::kEncoded, 8},
    {DType::kF8E5M2, "f8e5m2", DTypeClass::kEncoded, 8},
    {DType::kF8E5M2FNUZ, "f8e5m2fnuz", DTypeClass::kEncoded, 8},
    {DType::kF8E8M0, "f8e8m0", DTypeClass::kEncoded, 8},
});

constexpr std::string_view Name(DType dtype) { return kDTypes[dtype].name; }
constexpr std::optional<DType> DTypeNamed(std::string_view name) { return kDTypes.Named(name); }

constexpr int64_t BitSize(DType dtype) { return kDTypes[dtype].bits; }
constexpr int64_t ByteSize(DType dtype) { return (BitSize(dtype) + 7) / 8; }

constexpr bool IsFloat(DType dtype) { return kDTypes[dtype].type_class == DTypeClass::kFloat; }
// Floats narrower than f32 are storage types: arithmetic widens them first.
constexpr bool IsShortFloat(DType dtype) { return IsFloat(dtype) && BitSize(dtype) < 32; }
constexpr bool IsSigned(DType dtype) { return kDTypes[dtype].type_class == DTypeClass::kSigned; }
constexpr bool IsUnsigned(DType dtype) {
  return kDTypes[dtype].type_class == DTypeClass::kUnsigned;
}
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }
constexpr bool IsNumber(DType dtype) { return IsInteger(dtype) || IsFloat(dtype); }
// Bitwise operations take bools and integers.
constexpr bool IsBits(DType dtype) { return IsInteger(dtype) || dtype == DType::kBool; }
constexpr bool IsEncoded(DType dtype) { return kDTypes[dtype].type_class == DTypeClass::kEncoded; }
constexpr bool IsByte(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; }
// Returns whether products of these integers are summed in i32.
constexpr bool AreDotFactors(DType a, DType b) {
  return (IsByte(a) && IsByte(b)) || (a == DType::kI16 && b == DType::kI16);
}
// Returns how many factors of this type fill a 32-bit lane of a dot product instruction.
constexpr int64_t DotLength(DType dtype) { return 4 / ByteSize(dtype); }
// These say between which types a cast, and a bit cast, is defined.
constexpr bool CanCast(DType from, DType into) { return !IsEncoded(from) && !IsEncoded(into); }
constexpr bool CanBitCast(DType from, DType into) {
  return ByteSize(from) == ByteSize(into) && from != DType::kBool && into != DType::kBool;
}
// The tables of operations use this for an operation that accepts every type.
constexpr bool IsAny(DType /*dtype*/) { return true; }

}  // namespace granary
