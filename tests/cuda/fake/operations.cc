#include "tests/cuda/fake/operations.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <string>

namespace granary::fake_cuda {
namespace {

using U32 = uint32_t;
using U64 = uint64_t;

// Gives `function` as many operands as it takes, the first `count` of them read as T.
template <typename T, size_t count = 4, typename Function>
PtxOperation Lift(Function function) {
  return [function](U64 a, U64 b, U64 c, U64 d) {
    using Second = std::conditional_t<(count > 1), T, U32>;
    using Third = std::conditional_t<(count > 2), T, U32>;
    if constexpr (std::is_invocable_v<Function, T>) {
      return ToBits(function(FromBits<T>(a)));
    } else if constexpr (std::is_invocable_v<Function, T, Second>) {
      return ToBits(function(FromBits<T>(a), FromBits<Second>(b)));
    } else if constexpr (std::is_invocable_v<Function, T, Second, Third>) {
      return ToBits(function(FromBits<T>(a), FromBits<Second>(b), FromBits<Third>(c)));
    } else {
      return ToBits(function(FromBits<T>(a), FromBits<Second>(b), U32(c), U32(d)));
    }
  };
}

// Calls `visit` with a value of the named type.
PtxOperation WithType(std::string_view type, const auto& visit) {
  if (type == "f16") return visit(_Float16{});
  if (type == "bf16") return visit(__bf16{});
  if (type == "f32") return visit(float{});
  if (type == "f64") return visit(double{});
  if (type == "s8") return visit(int8_t{});
  if (type == "s16") return visit(int16_t{});
  if (type == "s32") return visit(int32_t{});
  if (type == "s64") return visit(int64_t{});
  if (type == "u8" || type == "b8") return visit(uint8_t{});
  if (type == "u16" || type == "b16") return visit(uint16_t{});
  if (type == "u32" || type == "b32") return visit(U32{});
  if (type == "u64" || type == "b64") return visit(U64{});
  return {};
}

// The type in which arithmetic on T is computed.
template <typename T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
PtxOperation Comparison(std::string_view name) {
  const bool takes_unordered = name == "nan" || (name.size() == 3 && name.ends_with('u'));
  const auto is = [&](auto... names) { return (name.starts_with(names) || ...); };
  const bool takes_less = is("lt", "le", "ne", "lo", "ls", "num");
  const bool takes_equal = is("eq", "le", "ge", "ls", "hs", "num");
  const bool takes_greater = is("gt", "ge", "ne", "hi", "hs", "num");
  return Lift<T>([=](T a, T b) {
    if (a < b) return takes_less;
    if (a > b) return takes_greater;
    return a == b ? takes_equal : takes_unordered;
  });
}

template <typename T>
PtxOperation FloatOperation(const PtxInstruction& instruction) {
  const std::string& name = instruction.words[0];
  using R = Real<T>;
  if (name == "add") return Lift<T>([](T a, T b) { return T(a + b); });
  if (name == "sub") return Lift<T>([](T a, T b) { return T(a - b); });
  if (name == "mul") return Lift<T>([](T a, T b) { return T(a * b); });
  if (name == "div") return Lift<T>([](T a, T b) { return T(a / b); });
  if (name == "fma") return Lift<T>([](T a, T b, T c) { return T(std::fma(R(a), R(b), R(c))); });
  if (name == "neg") return Lift<T>([](T a) { return T(-a); });
  if (name == "abs") return Lift<T>([](T a) { return T(std::fabs(R(a))); });
  if (name == "rcp") return Lift<T>([](T a) { return T(1 / R(a)); });
  if (name == "sqrt") return Lift<T>([](T a) { return T(std::sqrt(R(a))); });
  if (name == "rsqrt") return Lift<T>([](T a) { return T(1 / std::sqrt(double(a))); });
  if (name == "ex2") return Lift<T>([](T a) { return T(std::exp2(R(a))); });
  if (name == "lg2") return Lift<T>([](T a) { return T(std::log2(R(a))); });
  if (name == "copysign") return Lift<T>([](T a, T b) { return T(std::copysign(R(b), R(a))); });
  if (name != "min" && name != "max") return {};
  return Lift<T>([is_min = name == "min", keeps_nan = instruction.Has("NaN")](T a, T b) {
    if (keeps_nan && std::isunordered(R(a), R(b))) return T(a + b);
    return T(is_min ? std::fmin(R(a), R(b)) : std::fmax(R(a), R(b)));
  });
}

template <typename T>
PtxOperation Product(const PtxInstruction& instruction) {
  const bool adds = instruction.words[0] == "mad";
  const bool is_wide = instruction.Has("wide");
  const size_t shift = instruction.Has("hi") ? 8 * sizeof(T) : 0;
  return [=](U64 a, U64 b, U64 c, U64) {
    using Wide = unsigned __int128;
    const U64 sum = U64((Wide(FromBits<T>(a)) * Wide(FromBits<T>(b))) >> shift) + (adds ? c : 0);
    return is_wide ? sum : ToBits(T(sum));
  };
}

// Returns a mask of `length` bits that starts at bit `start`.
U64 FieldMask(U32 start, U32 length) {
  return (length >= 64 ? ~U64{0} : (U64{1} << length) - 1) << start;
}

template <typename T>
PtxOperation IntegerOperation(const PtxInstruction& instruction) {
  const std::string& name = instruction.words[0];
  static constexpr U32 kBits = 8 * sizeof(T);
  using Bits = std::make_unsigned_t<T>;
  if (name == "mul" || name == "mad") return Product<T>(instruction);
  if (name == "add") return Lift<T>([](T a, T b) { return T(U64(a) + U64(b)); });
  if (name == "sub") return Lift<T>([](T a, T b) { return T(U64(a) - U64(b)); });
  if (name == "div") return Lift<T>([](T a, T b) { return T(b == 0 ? -1 : __int128{a} / b); });
  if (name == "rem") return Lift<T>([](T a, T b) { return T(b == 0 ? -1 : __int128{a} % b); });
  if (name == "neg") return Lift<T>([](T a) { return T(-U64(a)); });
  if (name == "abs") return Lift<T>([](T a) { return T(a < 0 ? -U64(a) : a); });
  if (name == "min") return Lift<T>([](T a, T b) { return std::min(a, b); });
  if (name == "max") return Lift<T>([](T a, T b) { return std::max(a, b); });
  if (name == "and") return Lift<T>([](T a, T b) { return T(a & b); });
  if (name == "or") return Lift<T>([](T a, T b) { return T(a | b); });
  if (name == "xor") return Lift<T>([](T a, T b) { return T(a ^ b); });
  if (name == "not") return Lift<T>([](T a) { return T(~a); });
  if (name == "clz") return Lift<T>([](T a) { return std::countl_zero(Bits(a)); });
  if (name == "shl")
    return Lift<T, 1>([](T a, U32 by) { return T(by >= kBits ? 0 : U64(a) << by); });
  if (name == "shr")
    return Lift<T, 1>([](T a, U32 by) { return T(__int128{a} >> std::min(by, kBits)); });
  if (name == "bfe") {
    return Lift<T, 1>([](T a, U32 start, U32 length) {
      const U32 above = kBits - std::min(start + length, kBits);
      return T(T(U64(a) << above) >> (above + start));
    });
  }
  if (name != "bfi") return {};
  return Lift<T, 2>([](T field, T into, U32 start, U32 length) {
    const U64 mask = FieldMask(start, length);
    return T((U64(into) & ~mask) | ((U64(field) << start) & mask));
  });
}

U32 PermuteBytes(U32 low, U32 high, U32 selectors) {
  const U64 bytes = (U64{high} << 32) | low;
  U32 result = 0;
  for (U32 i = 0; i < 4; ++i, selectors >>= 4) {
    const auto byte = static_cast<int8_t>(bytes >> (8 * (selectors & 7)));
    result |= U32{static_cast<uint8_t>((selectors & 8) != 0 ? byte >> 7 : byte)} << (8 * i);
  }
  return result;
}

PtxOperation FunnelShift(const PtxInstruction& instruction) {
  return Lift<U32>(
      [is_left = instruction.Has("l"), wraps = instruction.Has("wrap")](U32 low, U32 high, U32 by) {
        const U64 both = (U64{high} << 32) | low;
        by = wraps ? by % 32 : std::min(by, 32U);
        return U32(is_left ? (both << by) >> 32 : both >> by);
      });
}

PtxOperation PredicateOperation(const std::string& name) {
  if (name == "not") return Lift<U64>([](U64 a) { return ~a & 1; });
  if (name == "mov") return Lift<U64>([](U64 a) { return a & 1; });
  return IntegerOperation<U64>({.words = {name}});
}

using Adjustment = double (*)(double);

Adjustment AdjustmentOf(const PtxInstruction& conversion) {
  if (conversion.Has("rni")) return [](double a) { return std::nearbyint(a); };
  if (conversion.Has("rzi")) return [](double a) { return std::trunc(a); };
  if (conversion.Has("rmi")) return [](double a) { return std::floor(a); };
  if (conversion.Has("rpi")) return [](double a) { return std::ceil(a); };
  if (conversion.Has("sat")) return [](double a) { return std::fmin(std::fmax(a, 0), 1); };
  return [](double a) { return a; };
}

template <typename Into, typename From>
PtxOperation Convert(Adjustment adjust) {
  return Lift<From>([=](From a) {
    if constexpr (std::is_integral_v<From>) {
      return static_cast<Into>(a);
    } else if constexpr (std::is_integral_v<Into>) {
      using Limits = std::numeric_limits<Into>;
      const long double whole = std::isnan(double(a)) ? 0 : adjust(double(a));
      return static_cast<Into>(std::clamp<long double>(whole, Limits::min(), Limits::max()));
    } else {
      return static_cast<Into>(adjust(double(a)));
    }
  });
}

// Ties go away from zero. The carry would turn a NaN, such as that of fresh memory, into a zero.
U32 RoundToTf32(U32 bits) {
  return (std::isfinite(std::bit_cast<float>(bits)) ? bits + 0x1000 : bits) & ~0x1fffU;
}

PtxOperation Conversion(const PtxInstruction& instruction, std::string_view into) {
  if (into == "tf32") return Lift<U32>(RoundToTf32);
  if (into.ends_with("x2")) {
    return [one = Conversion(instruction, into.substr(0, into.size() - 2))](
               U64 a, U64 b, U64, U64) { return (one(a, 0, 0, 0) << 16) | one(b, 0, 0, 0); };
  }
  return WithType(into, [&]<typename Into>(Into) {
    return WithType(instruction.words.back(), [&]<typename From>(From) {
      return Convert<Into, From>(AdjustmentOf(instruction));
    });
  });
}

PtxOperation RoundedToNearest(const PtxInstruction& instruction, std::string_view type) {
  const std::vector<std::string>& words = instruction.words;
  const std::string& name = words[0];
  if (type == "pred") return PredicateOperation(name);
  if (name == "mov" || name == "cvta") return Lift<U64>([](U64 a) { return a; });
  if (name == "selp") return Lift<U64>([](U64 a, U64 b, U64 c) { return c != 0 ? a : b; });
  if (name == "cvt") return Conversion(instruction, words[words.size() - 2]);
  if (name == "prmt" && words.size() == 2) return Lift<U32>(PermuteBytes);
  if (name == "shf") return FunnelShift(instruction);
  if (instruction.Has("cc") || instruction.Has("sat")) return {};
  if (type.ends_with("x2")) {
    const PtxOperation one = RoundedToNearest(instruction, type.substr(0, type.size() - 2));
    if (!one) return {};
    return [one](U64 a, U64 b, U64 c, U64) {
      return (one(a >> 16, b >> 16, c >> 16, 0) << 16) | (one(a, b, c, 0) & 0xffff);
    };
  }
  return WithType(type, [&]<typename T>(T) {
    if (name == "setp") return Comparison<T>(words[1]);
    if constexpr (std::is_integral_v<T>) {
      return IntegerOperation<T>(instruction);
    } else {
      return FloatOperation<T>(instruction);
    }
  });
}

}  // namespace

int BitWidthOf(std::string_view type) {
  return std::stoi(std::string(type.substr(type.find_first_of("12368"))));
}

PtxOperation OperationOf(const PtxInstruction& instruction) {
  if (instruction.first_operand_size != 1) return {};
  PtxOperation operation = RoundedToNearest(instruction, instruction.words.back());
  for (const auto& [word, mode] :
       {std::pair("rz", FE_TOWARDZERO), {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}}) {
    if (!operation || !instruction.Has(word)) continue;
    return [operation, mode](U64 a, U64 b, U64 c, U64 d) {
      std::fesetround(mode);
      const U64 result = operation(a, b, c, d);
      std::fesetround(FE_TONEAREST);
      return result;
    };
  }
  return operation;
}

}  // namespace granary::fake_cuda
