// The GPU intrinsics of the loop IR: barriers, asynchronous copies, and the operations in which a
// warp's lanes cooperate. Each corresponds to a PTX instruction.
//
// A new one needs a row in intrinsic.cc, its operands' memories in verify.cc, its reference
// semantics in lockstep.cc or a file that it calls, and its code in compiler/codegen/gpu.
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
// The threads of four consecutive warps, and the rows of the product that they compute together.
inline constexpr int64_t kWarpgroupSize = 4 * kWarpSize;
inline constexpr int64_t kWarpgroupRows = 64;
// The 16-bit elements in a row of swizzled memory. A wider tile lies there in *panels* this wide.
inline constexpr int64_t kPanelWidth = 64;
// The swizzle repeats after this many elements, so every tile starts at a multiple of it.
inline constexpr int64_t kSwizzlePeriod = 8 * kPanelWidth;
inline constexpr int64_t kMaxTileLines = 256;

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
  // Factors of f32 are first rounded to TF32.
  kMultiplyFragments,

  // The tile intrinsics are Hopper's TMA and wgmma. Their tiles are 16-bit floats in swizzled
  // memory, and `arrivals` is an mbarrier: a u64 in shared memory that counts copies in *phases*.
  //
  // arrivals[i], count: starts the first phase. Each ends when `count` copies have arrived.
  kInitArrivals,
  kCopyTile,  // Starts to copy one panel from global memory; see TileCopy.
  // arrivals[i], parity: waits for the end of the phase whose number has this parity. Every thread
  // of the block must reach it, and then sees the phase's tiles.
  kAwaitTiles,
  // sums[i], left[j], right[k], columns, is_left_across, is_right_across: the whole warpgroup
  // starts
  // to add a product of kWarpgroupRows by `columns`, with a depth of kPanelWidth. A row of a
  // factor's panel runs along the depth, or across it if the flag is 1. Each warp holds 16 rows of
  // sums, as a row of fragments. Nothing may write the factors or touch the sums until it is
  // awaited.
  kMultiplyTiles,
  // sums[i], columns, count: waits until at most `count` of the warpgroup's products are pending.
  kAwaitProducts,
};

std::string_view Name(IntrinsicKind kind);
std::optional<IntrinsicKind> IntrinsicNamed(std::string_view name);

inline bool IsTileIntrinsic(IntrinsicKind kind) { return kind >= IntrinsicKind::kInitArrivals; }

// Returns how many operands are places. They come before the others.
size_t PlaceCount(IntrinsicKind kind);

struct Intrinsic {
  IntrinsicKind kind;
  std::vector<Expr> operands;

  bool operator==(const Intrinsic&) const = default;
};

// Describes an array of matrices in global memory, as a CUtensorMap does. The host encodes it, so
// it may mention only the kernel's symbolic extents. The start and the pitches are 16-byte aligned.
struct TensorMap {
  Expr first;  // The place of the first element.
  Expr width;
  Expr height;
  Expr planes;
  Expr pitch;  // The elements from one row to the next.
  Expr plane_pitch;
  int64_t tile_rows;

  std::vector<Expr> Numbers() const { return {width, height, planes, pitch, plane_pitch}; }
  bool operator==(const TensorMap&) const = default;
};

// The operands of a kCopyTile. It copies `tile_rows` rows of kPanelWidth elements, with zeros for
// those outside the matrix, and then counts as one arrival.
struct TileCopy {
  static TileCopy Of(const Intrinsic& copy);
  Intrinsic AsIntrinsic() const;

  Expr into;
  Expr arrivals;
  TensorMap map;
  Expr column;
  Expr row;
  Expr plane;
};

// Returns whether the operands have the number, types and constant values that the kind requires.
bool IsWellFormed(const Intrinsic& intrinsic);

}  // namespace granary
