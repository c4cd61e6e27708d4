// The interpreter's semantics of the intrinsics in which the lanes of a warp exchange values.
#pragma once

#include <cstdint>
#include <functional>

#include "ir/loops/interpreter_state.h"

namespace granary {

// Runs an intrinsic for the warp, or the warpgroup, that starts at `first_thread`.
using WarpAction = std::function<Status(int32_t first_thread)>;

// The intrinsic must be a shuffle, a load of matrices or a product of fragments.
WarpAction PrepareForWarp(const Intrinsic& intrinsic, InterpreterState& interpreter);

}  // namespace granary
