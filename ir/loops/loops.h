// The loop IR says how a kernel runs, as nested loops over flat buffers. Schedules produce it and
// code generation consumes it. text.h shows an example.
//
// Every loop has the semantics of a serial loop, and its kind is a promise that lets code
// generation run it faster. The one exception is the loop over a GPU's threads, which run
// concurrently and cooperate through intrinsics.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/expr/expr.h"
#include "ir/loops/intrinsic.h"
#include "support/error.h"

namespace granary {

struct Buffer {
  std::string name;
  DType dtype;
  Expr size;  // The number of elements. It may mention only the kernel's symbolic extents.

  bool operator==(const Buffer&) const = default;
};

struct Statement;
// A sequence of statements, which is also a scope. It is unrelated to a GPU's thread block.
using Block = std::vector<Statement>;

enum class LoopKind : uint8_t {
  kSerial,
  // Runs on a CPU's threads, and may appear only at the top level of a kernel. No iteration reads
  // what another writes, and two that write one element write the same value.
  kParallel,
  // One GPU launch, with an iteration for each thread block. It may appear only at the top level,
  // and holds allocations of shared memory followed by one kThreads loop. No thread block accesses
  // what another writes.
  kBlocks,
  // Runs over the threads of a thread block, and its extent is a constant multiple of kWarpSize. A
  // thread may access what another writes only if a barrier separates the two.
  kThreads,
  kUnrolled,  // Its extent is constant.
  // Its extent is constant, and may span several machine vectors. It holds only lets and stores.
  // Its iterations are independent, except that stores `x[i] = combine(x[i], value)` to one element
  // form a reduction, which may be reassociated.
  kVector,
};

// Runs `body` with `variable` counting over [0, extent).
struct For {
  LoopKind kind;
  std::string variable;
  Expr extent;  // Nothing runs if it is not positive.
  Block body;

  bool operator==(const For&) const = default;
};

// At the top level of a GPU's kernel, this chooses among *versions* of its launches. The condition
// then mentions only symbolic extents, the host evaluates it, and both sides count as top level.
struct If {
  Expr condition;
  Block then;
  Block otherwise;

  bool operator==(const If&) const = default;
};

// A Let, like an Allocate, defines its name for the rest of the enclosing block. Names are never
// shadowed.
struct Let {
  std::string name;
  Expr value;

  bool operator==(const Let&) const = default;
};

enum class Memory : uint8_t {
  // Scratch memory that all threads can access. It is allocated only at the top level of a kernel.
  kGlobalScratch,
  // Scratch memory that is private to one CPU thread. It is never allocated at the top level,
  // because a parallel loop reuses the calling thread's scratch.
  kThreadScratch,
  kShared,  // The shared memory of one GPU thread block. Its size is constant.
  // Registers. Unless the buffer has one element, every index must be constant once loops are
  // unrolled. On a CPU, all vector loops must divide the buffer into the same vectors.
  kRegisters,
};

struct Allocate {
  Memory memory;
  Buffer buffer;

  bool operator==(const Allocate&) const = default;
};

struct Store {
  std::string buffer;
  Expr index;
  Expr value;

  bool operator==(const Store&) const = default;
};

// Returns a store of `value` to the element that `place`, which must be a load, would read.
inline Store StoreInto(const Expr& place, const Expr& value) {
  return {place.name(), place.operand(0), value};
}

// Hints that an element of a parameter or a result will be used soon. The index may be out of
// bounds.
struct Prefetch {
  std::string buffer;
  Expr index;

  bool operator==(const Prefetch&) const = default;
};

struct Statement : std::variant<For, If, Let, Allocate, Store, Prefetch, Intrinsic> {
  using variant::variant;
};

// Returns the statement if it is a kBlocks loop, and otherwise null.
inline const For* AsLaunch(const Statement& statement) {
  const auto* loop = std::get_if<For>(&statement);
  return loop != nullptr && loop->kind == LoopKind::kBlocks ? loop : nullptr;
}

// Returns whether the statement is a launch, or chooses among launches.
inline bool HoldsLaunch(const Statement& statement) {
  const auto* branch = std::get_if<If>(&statement);
  if (branch == nullptr) return AsLaunch(statement) != nullptr;
  return std::ranges::any_of(branch->then, HoldsLaunch) ||
         std::ranges::any_of(branch->otherwise, HoldsLaunch);
}

// Returns the number of threads in each thread block of `launch`, which must have passed Verify.
inline int64_t BlockSize(const For& launch) {
  return std::get<For>(launch.body.back()).extent.value().integer;
}

struct LoopKernel {
  std::vector<Buffer> parameters;  // They are read-only.
  std::vector<Buffer> results;
  Block body;
  std::vector<std::string> variables;  // The symbolic extents, whose values come with each call.

  bool operator==(const LoopKernel&) const = default;
};

// Checks names and types, and that each statement and kind of loop appears only where it may.
// Bounds and races are checked only by the interpreter.
Status Verify(const LoopKernel& kernel);

}  // namespace granary
