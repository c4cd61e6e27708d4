// A loop's body computes each carried value in a buffer of its own, which is then copied back.
// Where the body starts that buffer as a copy of the carried value, as a scatter and an append do,
// it can update the carried value itself, and neither copy is needed.
#pragma once

#include "ir/plan/plan.h"

namespace granary {

// Makes `body` use `carried` in the place of `next`, and returns whether it could. `can_grow` says
// whether the value's size varies.
bool CarryInPlace(Plan::Steps& body, Plan::Location carried, Plan::Location next, bool can_grow);

}  // namespace granary
