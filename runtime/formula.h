// Computes symbolic integers. The sizes of memory come from these, so nothing may wrap around.
#pragma once

#include <stdint.h>

#include "runtime/model_table.h"

namespace granary::runtime {

// Does the operations of the step's formula. Fails on an overflow or a divisor of zero.
GranaryStatus Evaluate(const Step& step, int64_t* registers, GranaryError* error);

// Says that the step's formula `verb`, and what its variables hold.
GranaryStatus ReportFormula(const Step& step, const char* verb, const int64_t* registers,
                            GranaryError* error);

}  // namespace granary::runtime
