#pragma once

#include "compiler/schedule/common/schedule.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// The schedule that a kernel gets without tuning. It looks only at shapes and the target. Fails
// where CheckSchedulable does.
Result<Schedule> RuleSchedule(const TensorProgram& program, const Variant& variant,
                              const Target& target);

// The panel widths, for every parameter, with which that schedule runs fastest.
Result<Variant> RuleVariant(const TensorProgram& program, const Target& target);

}  // namespace granary
