// The part of a plan's vocabulary that the compiler (ir/plan/plan.h) and the runtime
// (model_table.h) share: what a step does, where its arguments lie, and the limits on sizes.
//
// The enumerators' numbers are hashed into the fingerprint of every weights file. They must never
// change, so a new enumerator takes the next free number. They are 64 bits wide so that the structs
// of a model's table have no padding.
#pragma once

#include <stdint.h>

namespace granary::runtime {

// Kernels assume that no extent, and no tensor's number of elements, is larger than this.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;
// The limit on any one allocation. No target can address more, and no sum of such sizes overflows.
inline constexpr int64_t kMaxBytes = int64_t{1} << 48;

enum class MemorySpace : uint64_t {
  // The caller's tensors, or memory that the context keeps in their place. For a GPU they are on
  // the device: the runtime copies those that the caller has elsewhere.
  kInput = 0,
  kOutput = 1,
  kArena = 2,    // Intermediate values of static size. Each context has one arena.
  kWeights = 3,  // The weights file, counted from the end of its header.
  kDerived = 4,  // What the setup steps computed from weights. Each loaded model has one copy.
  kBlock = 5,    // An intermediate value of symbolic size, in an allocation that can grow.
  kDeviceArena = 6,
  kDeviceBlock = 7,
  // A tensor of the state as a run finds it, and as the run leaves it if it succeeds.
  kState = 8,
  kNextState = 9,
};

// Whether the space is read-only during a run. A model on a GPU has a copy of such a space on both
// the host and the device, so a step on either side can read it.
constexpr bool IsConstant(MemorySpace space) {
  return space == MemorySpace::kWeights || space == MemorySpace::kDerived;
}

constexpr bool IsPort(MemorySpace space) {
  return space == MemorySpace::kInput || space == MemorySpace::kOutput;
}

constexpr bool IsBlock(MemorySpace space) {
  return space == MemorySpace::kBlock || space == MemorySpace::kDeviceBlock;
}

constexpr bool IsState(MemorySpace space) {
  return space == MemorySpace::kState || space == MemorySpace::kNextState;
}

// Whether a kReserve or a kGrow step can make room in the space.
constexpr bool CanReserve(MemorySpace space) {
  return IsBlock(space) || space == MemorySpace::kOutput || space == MemorySpace::kNextState;
}

// Whether the space exists only in a GPU's memory. `has_gpu` says whether the model runs on a GPU.
constexpr bool IsDeviceOnly(MemorySpace space, bool has_gpu) {
  return space == MemorySpace::kDeviceArena || space == MemorySpace::kDeviceBlock ||
         (has_gpu && (IsPort(space) || IsState(space)));
}

struct Location {
  MemorySpace space;
  // The number of a port, a block or a tensor of the state. In any other space, an offset in bytes.
  int64_t position;

  bool operator==(const Location&) const = default;
};

// A step has arguments, which are locations, and values, which are symbolic integers. Each comment
// gives them as (arguments) [values].
enum class StepAction : uint64_t {
  // (parameters, results) [the kernel's variables]: calls a kernel.
  kCall = 0,
  // [conditions]: fails the run unless all of them hold.
  kRequire = 1,
  // (i64 scalar) [variable]: gives the variable the scalar's value.
  kBind = 2,
  // (block, next state, or output whose shape depends on data) [bytes]: makes room, and discards
  // the contents.
  kReserve = 3,
  // Like kReserve, but keeps the contents.
  kGrow = 4,
  // (source, destination) [bytes, offset in the destination]
  kCopy = 5,
  // (bool scalar): runs the first body if the scalar is true, and otherwise the second.
  kIf = 6,
  // (i64 scalar) [variable, count]: runs its body `count` times. During an iteration, the scalar
  // and the variable both hold the number of iterations before it.
  kScan = 7,
  // (i64 scalar, bool scalar) [variable]: like kScan, but runs for as long as the bool is true.
  kWhile = 8,
  // (inputs, attributes, outputs) [the extents of each in turn]: calls a user's C function.
  kExtern = 9,
  // (u64 scalar, u64 scalar): writes the context's seed and count of draws, and then counts one.
  kDraw = 14,
  // [variable, value]: gives the variable the value, whatever it held before.
  kAssign = 15,
  // (block, whole) [offset]: makes the block stand for the memory that starts `offset` bytes
  // into `whole`, until that moves. Such a block owns no memory, and no step may reserve it.
  kView = 16,
  // (next state) [bytes]: makes it share the memory of the state, which grows to that size. So it
  // starts with the state's contents, and steps may write only after those.
  kExtend = 17,
  // (next state, i64 indices) [bytes, number of indices, bytes in a row]: makes it share the memory
  // of the state too, and saves those rows, which a scatter will overwrite, for a run that fails.
  kJournal = 18,
  // (weights, derived data) [bytes in an element, matrices, rows, columns, width, interleave]:
  // packs a row-major weight in panels, as compiler/weights/tensor_layout.h describes.
  kPack = 13,

  // The link stage adds the remaining steps to a model's table. A plan never holds them.

  // Computes the step's formula.
  kEvaluate = 10,
  // [bytes that the threads share, bytes for each thread]: makes room for a CPU kernel's scratch.
  kReserveScratch = 11,
  // (a call's arguments, scratch) [its variables, the number of blocks]: launches a GPU kernel.
  kLaunch = 12,
};

}  // namespace granary::runtime
