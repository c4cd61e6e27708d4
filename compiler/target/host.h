// The one place where the compiler looks at the machine that it runs on. It detects features as a
// compiled model does at load, so the two always agree.
#pragma once

#include <string_view>

#include "compiler/target/target.h"
#include "support/error.h"

namespace granary {

// Whether this machine's CPU can run the target's kernels: it has the target's architecture and all
// of its features. This is false for every GPU target.
bool HostCanRun(const Target& target);

// Like TargetNamed, but "native" gives the last of CpuTargets() that this machine can run, or the
// first if it can run none.
Result<Target> ResolveTarget(std::string_view name);

}  // namespace granary
