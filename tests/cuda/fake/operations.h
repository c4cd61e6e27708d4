// Implements the PTX instructions that compute one register from others.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <type_traits>

#include "tests/cuda/fake/ptx.h"

namespace granary::fake_cuda {

// A value lies in the low bits of a register. An integer is extended to all of them.
template <typename T>
T FromBits(uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

template <typename T>
uint64_t ToBits(T value) {
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(+value);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(value));
  return bits;
}

// Returns the bits in a PTX type such as "u16" or "bf16".
int BitWidthOf(std::string_view type);

// An operation ignores the operands that its instruction does not have.
using PtxOperation = std::function<uint64_t(uint64_t a, uint64_t b, uint64_t c, uint64_t d)>;

// Returns an empty function if the instruction is not modelled. Approximate instructions are
// computed exactly.
PtxOperation OperationOf(const PtxInstruction& instruction);

}  // namespace granary::fake_cuda
