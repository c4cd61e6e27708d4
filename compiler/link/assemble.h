#pragma once

#include "compiler/link/link_io.h"
#include "compiler/link/runtime_plan.h"
#include "support/error.h"

namespace granary {

// The plan must pass CheckPlan. Fails if it mentions a variable before that has a value.
Result<RuntimePlan> Assemble(const LinkInput& input);

}  // namespace granary
