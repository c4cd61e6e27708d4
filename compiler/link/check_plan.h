#pragma once

#include "compiler/link/link_io.h"
#include "support/error.h"

namespace granary {

// The runtime trusts its table, so this refuses a plan with a malformed step, with one that points
// outside the plan's memory or kernels or at the wrong device, or with static memory past 2^48
// bytes.
Status CheckPlan(const LinkInput& input);

}  // namespace granary
