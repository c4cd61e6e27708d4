// What the threads of a GPU do beside computing and storing.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/expr/expr.h"

namespace granary {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxBlockThreads = 1024;
// The most that one access moves, and the length of a row of load_matrices.
inline constexpr int64_t kWidestAccessBytes = 16;

// Each comment lists the operands. One that looks like a load names a place, and is not read.
enum class IntrinsicKind : uint8_t {
  // Every thread of the block must reach it. What one did before it, all see after it.
  kBarrier,
  // into[i], from[j], count, condition: starts to copy 4, 8 or 16 aligned bytes into the block's
  // memory, or zeros if the condition is false. Nothing may touch them until they have arrived.
  kCopyAsync,
  kCommitCopies,  // Makes a group of the thread's copies since its last commit.
  kAwaitCopies,   // count: waits for all but that many of the thread's latest groups.

  // Every thread of a warp must reach each of the rest.
  // register[i], value, mask: takes the value of the lane whose number differs in the mask's bits.
  kShuffle,
  // registers[i], block[j]: each lane names 16 aligned bytes, and eight lanes make a matrix. From
  // each of the four, a lane gets the word at row lane / 4 and column lane % 4.
  kLoadMatrices,
  kLoadMatricesTransposed,  // The same, of the transposed matrices of 16-bit elements.
  // sums[i], left[j], right[k]: adds the product of two fragments to a third; see fragments.h.
  // Factors of f32 are first rounded to TF32.
  kMultiplyFragments,
};

std::string_view Name(IntrinsicKind kind);
std::optional<IntrinsicKind> IntrinsicNamed(std::string_view name);

// How many of its operands, from the first, are places.
size_t PlaceCount(IntrinsicKind kind);

struct Intrinsic {
  IntrinsicKind kind;
  std::vector<Expr> operands;

  bool operator==(const Intrinsic&) const = default;
};

// Whether the number, the types and the constants of its operands suit it.
bool IsWellFormed(const Intrinsic& intrinsic);

}  // namespace granary
