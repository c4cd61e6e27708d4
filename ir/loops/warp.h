// Interprets the intrinsics in which a warp's lanes exchange values.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "ir/loops/interpreter_state.h"

namespace granary {

// The state and the index that an intrinsic's operand names, for the current thread.
using PlaceAction = std::function<std::pair<BufferState*, int64_t>()>;
PlaceAction PreparePlace(const Expr& place, InterpreterState& machine);

using WarpAction = std::function<Status(int32_t first_thread)>;
WarpAction PrepareForWarp(const Intrinsic& intrinsic, InterpreterState& machine);

}  // namespace granary
