// The loop IR: how a kernel runs. Buffers are flat, and every loop means what a serial one does;
// its kind is a promise that lets code generation run it faster. The one exception is the loop over
// a GPU's threads, which work together through intrinsics.
#pragma once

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
  Expr size;  // In elements, and in terms of the kernel's variables alone.

  bool operator==(const Buffer&) const = default;
};

struct Statement;
using Block = std::vector<Statement>;

enum class LoopKind : uint8_t {
  kSerial,
  kParallel,  // Only in the outermost block. No iteration reads what another writes, and
              // two that write one element write the same value.
  // One launch on a GPU. Only in the outermost block, and holds the allocations of a block's memory
  // and then one loop over threads. No block touches what another writes.
  kBlocks,
  // Whole warps. A thread touches what another writes only if a barrier lies between the two.
  kThreads,
  kUnrolled,  // Has a constant extent.
  // Has a constant extent, which may span several machine vectors, and holds only lets and stores.
  // Its iterations are independent, but for stores `x[i] = combine(x[i], value)` to one element,
  // which may be combined in any order.
  kVector,
};

struct For {
  LoopKind kind;
  std::string variable;
  Expr extent;  // Nothing runs if it is not positive.
  Block body;

  bool operator==(const For&) const = default;
};

struct If {
  Expr condition;
  Block then;
  Block otherwise;

  bool operator==(const If&) const = default;
};

// This and Allocate define a name for the rest of their block.
struct Let {
  std::string name;
  Expr value;

  bool operator==(const Let&) const = default;
};

enum class Memory : uint8_t {
  // Scratch memory that all threads see. It is allocated only in the outermost block.
  kGlobalScratch,
  // Scratch memory of one CPU thread. It is never allocated in the outermost block, since a
  // parallel loop takes over the calling thread's scratch.
  kThreadScratch,
  kShared,  // A GPU's shared memory, for the threads of one block. Its size is constant.
  // One element, or else each index is constant once loops are unrolled. On a CPU, all vector loops
  // must cut the buffer alike.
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

// `place` is a load of the element.
inline Store StoreInto(const Expr& place, const Expr& value) {
  return {place.name(), place.operand(0), value};
}

// A hint that the element will be read in a while. It need not exist.
struct Prefetch {
  std::string buffer;
  Expr index;

  bool operator==(const Prefetch&) const = default;
};

struct Statement : std::variant<For, If, Let, Allocate, Store, Prefetch, Intrinsic> {
  using variant::variant;
};

// The statement if it is a loop over blocks, and otherwise null.
inline const For* AsLaunch(const Statement& statement) {
  const auto* loop = std::get_if<For>(&statement);
  return loop != nullptr && loop->kind == LoopKind::kBlocks ? loop : nullptr;
}

// How many threads each block of a verified launch has.
inline int64_t BlockSize(const For& launch) {
  return std::get<For>(launch.body.back()).extent.value().integer;
}

struct LoopKernel {
  std::vector<Buffer> parameters;  // Only read.
  std::vector<Buffer> results;
  Block body;
  std::vector<std::string> variables;  // The symbolic extents, whose values come with each call.

  bool operator==(const LoopKernel&) const = default;
};

// Checks names, types and where each kind of statement stands. The interpreter checks bounds.
Status Verify(const LoopKernel& kernel);

}  // namespace granary
