// Evaluates symbolic integers during a run. Allocation sizes come from them, so an overflow is an
// error and never wraps around.
#pragma once

#include <stdint.h>

#include "runtime/model_table.h"

namespace granary::runtime {

// Executes the step's formula. Fails on an overflow or a divisor of zero.
GranaryStatus Evaluate(const Step& step, int64_t* registers, GranaryError* error);

// Reports a bad shape with the formula's text, `verb` (such as "is false") and the values of its
// variables.
GranaryStatus ReportFormula(const Step& step, const char* verb, const int64_t* registers,
                            GranaryError* error);

}  // namespace granary::runtime
