// The one place where the compiler looks at the machine that it runs on.
#pragma once

#include <string_view>

#include "compiler/target/target.h"
#include "support/error.h"

namespace granary {

// As TargetNamed, but "native" is the highest level that this machine has.
Result<Target> ResolveTarget(std::string_view name);

}  // namespace granary
