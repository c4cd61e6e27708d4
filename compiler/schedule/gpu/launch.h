// The helpers that the code generators of all bindings share.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/schedule/common/code_scope.h"
#include "compiler/schedule/common/inlined_value.h"
#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// Builds one launch: a loop over blocks, their shared memory, and a loop over threads. The caller
// appends each thread's statements to `code`.
class LaunchBuilder {
 public:
  LaunchBuilder(const Expr& blocks, int64_t threads);

  // Allocates a buffer of constant size in shared memory.
  void Allocate(const Buffer& buffer);
  // Appends a let to the threads' code, as NameIndex does.
  Expr Name(const std::string& name, const Expr& index);
  // Lets `write` append to the threads' code through a CodeScope.
  void Write(const CodeScope::Body& write);
  // Appends an all-reduce of the register `place` over the whole block, whose size must be a power
  // of two. With a `stride`, only threads that are a multiple of it apart are combined.
  void CombineAcrossBlock(ExprKind combiner, const Expr& place, int64_t stride = 1);
  // Returns the launch. Fails if a block has too many threads or a partial warp, or uses too much
  // shared memory.
  Result<Statement> Finish() &&;

  const Expr block = Expr::Variable("block");
  const Expr thread = Expr::Variable("thread");
  const int64_t threads;
  Ranges ranges;
  Block code;

 private:
  For over_blocks_;
  int64_t shared_bytes_ = 0;
};

// Returns a launch in which one thread runs `body` for each index below `count`.
Statement LaunchOver(const Expr& count, const CodeScope::LoopBody& body);

// Returns the launches of `then` for the calls in which `condition` holds, and the others
// otherwise.
Block ChooseLaunches(const Expr& condition, Block then, Block otherwise = {});

// Returns into how many parts the work of `blocks` blocks must be cut to make `least_blocks`.
Expr SplitsFor(int64_t least_blocks, const Expr& blocks);

// A loop whose body is still to be written, with its counter and the ranges that hold inside it.
struct OpenLoop {
  OpenLoop(LoopKind kind, const std::string& variable, const Expr& extent, Ranges outside);

  For loop;
  Expr counter;
  Ranges ranges;
};

// Appends `if (index < extent) then` to `code`, without the test if `ranges` decide it.
void AppendBelow(const Expr& index, const Expr& extent, const Ranges& ranges, Block then,
                 Block& code);

// Returns the last index on an axis, or 0 if the axis is empty.
inline Expr LastOf(const Expr& extent) { return Max(extent - 1, 0); }

// Returns a butterfly all-reduce of the register `place`, within each aligned group of `lanes`
// lanes of a warp. With a `stride`, only lanes that are a multiple of it apart are combined. Both
// must be powers of two.
Block CombineAcrossLanes(ExprKind combiner, const Expr& place, int64_t lanes, int64_t stride = 1);

}  // namespace granary
