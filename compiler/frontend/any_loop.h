// Builds a loop whose carried values may be of any kind, and may change in extent.
#pragma once

#include <functional>
#include <optional>

#include "compiler/frontend/any_value.h"

namespace granary::frontend {

using AnyLoopBody =
    std::function<Result<AnyValues>(const Value& iteration, const AnyValues& carried)>;

// Works like While in control_flow.h. What the body does to its carried values shows only once it
// is built, so `body` is called again, with more general ones, until they hold what it returns. The
// nodes of the earlier calls are discarded.
//
// Each iteration copies the carried values. The exception is a sequence to which the body only
// appends tensors of one shape: those are stacked, which takes linear time.
Result<AnyValues> AnyWhile(const Value& condition, const AnyValues& carried,
                           const AnyLoopBody& body, const std::optional<Value>& limit);

}  // namespace granary::frontend
