// Values that the Inliner has expanded, for the loop builders that place them by hand.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

class Inliner;

// What the Inliner makes of one value: an expression, and the lets that it depends on.
struct InlinedValue {
  Block lets;
  Expr value;

  // Returns a copy with `rewrite` applied to the value and to each let.
  InlinedValue Rewritten(const std::function<Expr(const Expr&)>& rewrite) const;
  // Returns the value of each let, and then `value`.
  std::vector<Expr> Expressions() const;
  std::vector<Expr> Loads() const;
  // Returns the lets, followed by a store of `stored`, which may use them. `place` is a load of the
  // destination.
  Block StoredAs(const Expr& place, const Expr& stored) &&;
};

// Returns `value`, which `inliner` made, with `sum` in place of the one reduction that it reads
// from registers.
InlinedValue WithAccumulator(const Inliner& inliner, const Expr& value, const Expr& sum);

// Does that for the stage's element at `at`.
InlinedValue InlineEpilogue(const Stages& stages, size_t stage, const std::vector<Expr>& at,
                            const Expr& sum, const Ranges& ranges);

// Returns a load of the stage's element at `at` from its buffer, for use as a store's destination.
Expr PlaceOf(const Stages& stages, size_t stage, const std::vector<Expr>& at, const Ranges& ranges);

}  // namespace granary
