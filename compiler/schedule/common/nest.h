// Builds the loops around a stage's register tiles, as its Tiling describes them.
//
// The names of loop variables, here and in the other builders, are not only for readers. The
// simplifier orders an index's terms by name, so renaming a variable can change the machine code.
#pragma once

#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"

namespace granary {

// Returns one serial loop that computes the stage over its free axes. `outer` has an entry for each
// axis of the result, which for an outer axis is its current index. `ranges` must cover the
// variables in those. Fails if the tiling does not suit the stage's reductions.
Result<For> BuildNest(const Stages& stages, size_t stage, const std::vector<Expr>& outer,
                      const Ranges& ranges);

// Returns the condition under which a nest with these axes runs its version for few rows. It is 0
// if the nest has none.
Expr HasFewRows(const std::vector<Axis>& axes, const Tiling& tiling);

// With fewer loop iterations than this, waking another thread takes longer than the work.
inline constexpr int64_t kParallelSteps = int64_t{1} << 15;

// Returns the iterations of all the stages up to this one, any of which may be inlined into it. The
// count is exact only below kParallelSteps.
Expr StepsUpTo(const TensorProgram& program, size_t stage);

// Makes a serial loop parallel. If its `steps` are symbolic, it stays on one thread whenever they
// are fewer than kParallelSteps.
For InParallel(For loop, const Expr& steps);

// Appends `if (condition) then` to `code`, without the test if `ranges` decide it.
void AppendIf(const Expr& condition, const Ranges& ranges, Block then, Block& code);

// Simplifies `index`, appends a let for it to `code`, adds that to `ranges`, and returns its
// variable. A constant or a variable needs no let, and is returned as it is.
Expr NameIndex(const std::string& name, const Expr& index, Ranges& ranges, Block& code);

}  // namespace granary
