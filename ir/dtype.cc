#include "ir/dtype.h"

#include <array>
#include <utility>

namespace granary {
namespace {

struct DTypeInfo {
  std::string_view name;
  int64_t byte_size;
};

// In the order of the enumeration.
constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {"bool", 1},
    {"i8", 1},
    {"i16", 2},
    {"i32", 4},
    {"i64", 8},
    {"u8", 1},
    {"u16", 2},
    {"u32", 4},
    {"u64", 8},
    {"f16", 2},
    {"bf16", 2},
    {"f32", 4},
    {"f64", 8},
});

}  // namespace

std::string_view Name(DType dtype) { return kDTypes[std::to_underlying(dtype)].name; }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (size_t index = 0; index < kDTypes.size(); ++index) {
    if (kDTypes[index].name == name) return static_cast<DType>(index);
  }
  return std::nullopt;
}

int64_t ByteSize(DType dtype) { return kDTypes[std::to_underlying(dtype)].byte_size; }

}  // namespace granary
