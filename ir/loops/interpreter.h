// The reference interpreter for the loop IR, which computes one element at a time. It folds
// constants, and is the oracle against which schedules and generated code are tested. It never runs
// a user's model.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/loops/loops.h"
#include "ir/loops/traffic.h"

namespace granary {

// Runs `kernel`, which must pass Verify, and returns the bytes of each result. `arguments` must
// hold exactly the bytes of each parameter, and `variables` the value of each symbolic extent.
//
// Fails on a fault, on an access out of bounds, on an element that is read or returned without
// having been written, and on a result or an allocation above 1 GiB. A GPU kernel also fails on a
// data race, on a barrier or a warp-level intrinsic that only some threads reach, and on a
// misaligned access. If `traffic` is given, the accesses of its launches are added to that.
Result<std::vector<std::string>> Interpret(const LoopKernel& kernel,
                                           std::span<const std::string_view> arguments,
                                           std::span<const int64_t> variables = {},
                                           Traffic* traffic = nullptr);

}  // namespace granary
