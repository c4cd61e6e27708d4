// A model's *state* is the values that a context keeps from one run to the next. A function reads
// it from its last parameters, and gives the next values as its last results, in the same order.
#pragma once

#include "ir/expr/shape.h"

namespace granary {

struct StateTensor {
  // The shape of its zeros before the first run. Each extent is a constant, or a variable in the
  // shape of an input.
  Shape initial;
  // Whether it is a *cache*, to which a run may append. A cache grows along its first axis, so the
  // rest of it never moves.
  bool is_cache = false;
};

}  // namespace granary
