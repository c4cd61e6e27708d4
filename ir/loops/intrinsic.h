// The GPU intrinsics of the loop IR: barriers, asynchronous copies, and the operations in which a
// warp's lanes cooperate. Each corresponds to a PTX instruction.
//
// A new one needs a row in intrinsic.cc, its operands' memories in verify.cc, its reference
// semantics in lockstep.cc, and its code in compiler/codegen/gpu.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/expr/expr.h"

namespace granary {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxBlockThreads = 1024;
// The size of the widest memory access, which is also that of a row in kLoadMatrices.
inline constexpr int64_t kWidestAccessBytes = 16;

// A comment lists the operands before its colon. One with an index, such as `into[i]`, is a
// *place*: it is written as a load, but stands for that element's address.
enum class IntrinsicKind : uint8_t {
  // Every thread of the block must reach the barrier. Writes before it are visible to all after it.
  kBarrier,
  // into[i], from[j], count, condition: starts to copy `count` elements, which must be 4, 8 or 16
  // aligned bytes, from global to shared memory. It writes zeros if the condition is false. Nothing
  // may access the destination until the copy has been awaited.
  kCopyAsync,
  // Makes one group of the copies that the thread has started since its last commit.
  kCommitCopies,
  kAwaitCopies,  // count: waits until at most `count` of the thread's latest groups are pending.

  // Every lane of a warp must reach each of the following together.
  //
  // registers[i], value, mask: a butterfly shuffle. Each lane receives the value of lane ^ mask.
  kShuffle,
  // registers[i], shared[j]: loads four matrices of eight rows. Each lane names one row of 16
  // aligned bytes, and receives from each matrix the 32-bit word at row lane / 4 and column lane %
  // 4.
  kLoadMatrices,
  kLoadMatricesTransposed,  // The same, but transposes matrices of 16-bit elements.
  // sums[i], left[j], right[k]: adds the product of two fragments to a third; see fragments.h.
  // Factors of f32 are first rounded to TF32. The sums are f32, or i32 for u8 times i8.
  kMultiplyFragments,
};

std::string_view Name(IntrinsicKind kind);
std::optional<IntrinsicKind> IntrinsicNamed(std::string_view name);

// Returns how many operands are places. They come before the others.
size_t PlaceCount(IntrinsicKind kind);

struct Intrinsic {
  IntrinsicKind kind;
  std::vector<Expr> operands;

  bool operator==(const Intrinsic&) const = default;
};

// Returns whether the operands have the number, types and constant values that the kind requires.
bool IsWellFormed(const Intrinsic& intrinsic);

}  // namespace granary
