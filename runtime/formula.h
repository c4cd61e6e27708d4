// Evaluates symbolic integers during a run. Allocation sizes come from them, so an overflow is an
// error and never wraps around.
#pragma once

#include <stdint.h>

#include "runtime/model_table.h"

namespace granary::runtime {

// Executes the step's formula. Fails on an overflow or a divisor of zero.
GranaryStatus Evaluate(const Step& step, const ModelTable& table, int64_t* registers,
                       GranaryError* error);

// Evaluates a kRequire step, and fails unless its condition holds.
GranaryStatus Require(const Step& step, const ModelTable& table, int64_t* registers,
                      GranaryError* error);

}  // namespace granary::runtime
