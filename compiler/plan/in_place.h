// A buffer may be updated in place only if no later step reads its old contents. The planner sees
// one function at a time, so these decide that afterwards, from the steps.
#pragma once

#include "ir/plan/plan.h"

namespace granary {

// A loop's body computes a carried value in `next`, which is then copied back to `carried`. If the
// body starts `next` as a copy of `carried`, as a scatter and an append do, this makes it use
// `carried` itself, and returns true. `can_grow` says whether the value's size varies.
bool CarryInPlace(Plan::Steps& body, Plan::Location carried, Plan::Location next, bool can_grow);

// Turns each kJournal into a copy of its state, if a later step reads that state.
void CopyStateThatIsReadLater(Plan::Steps& steps);

}  // namespace granary
