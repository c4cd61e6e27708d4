// Runs loops one element at a time. It folds constants and is the oracle for schedules and
// generated code; it is never a way to run a user's model.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/loops/loops.h"

namespace granary {

// Returns the bytes of each result of a verified kernel. Fails on a fault, on an access outside a
// buffer, on an element that is read, or returned, without having been written, and on a result or
// an allocation above 1 GiB. On a GPU it also fails on a race, on a barrier or a warp's intrinsic
// that only some threads reach, and on an access that is not aligned.
Result<std::vector<std::string>> Interpret(const LoopKernel& kernel,
                                           std::span<const std::string_view> arguments,
                                           std::span<const int64_t> variables = {});

}  // namespace granary
