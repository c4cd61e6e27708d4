// What the builders of launches have in common.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// A launch under construction.
class LaunchBuilder {
 public:
  LaunchBuilder(const Expr& blocks, int64_t threads);

  // A place in the block's memory.
  void Allocate(const Buffer& buffer);
  // Appends a let to the threads' code, as NameIndex does.
  Expr Name(const std::string& name, const Expr& index);
  // Fails if the block has too many threads, or too much memory.
  Result<Statement> Finish() &&;

  const Expr block = Expr::Variable("block");
  const Expr thread = Expr::Variable("thread");
  const int64_t threads;
  Ranges ranges;
  Block code;

 private:
  For over_blocks_;
  int64_t block_bytes_ = 0;
};

// A loop whose body is still to be written, and what is known inside it.
struct OpenLoop {
  OpenLoop(LoopKind kind, const std::string& variable, const Expr& extent, Ranges outside);

  For loop;
  Expr counter;
  Ranges ranges;
};

// Runs `then` where `index` is below `extent`.
void AppendBelow(const Expr& index, const Expr& extent, const Ranges& ranges, Block then,
                 Block& code);

// The last index that an axis has, or 0 if it is empty.
inline Expr LastOf(const Expr& extent) { return Max(extent - 1, 0); }

// Straight-line code for one value.
struct Spelled {
  Block lets;
  Expr value;

  // With `rewrite` applied to each of its expressions.
  Spelled Rewritten(const std::function<Expr(const Expr&)>& rewrite) const;
  // The lets, then a store of `stored`, which may mention them.
  Block StoredAs(const Expr& place, const Expr& stored) &&;
};

// The stage's element at `at`, where `sum` stands for the one reduction that it reads in registers.
Spelled SpellAround(const Stages& stages, size_t stage, const std::vector<Expr>& at,
                    const Expr& sum, const Ranges& ranges);

// Where the stage's element at `at` is stored, as a load.
Expr PlaceOf(const Stages& stages, size_t stage, const std::vector<Expr>& at, const Ranges& ranges);

// Leaves in `place`, a register, what it holds in `lanes` neighbouring lanes, combined.
Block CombineAcrossLanes(ExprKind combiner, const Expr& place, int64_t lanes);

}  // namespace granary
