// The rules that schedule a kernel for a CPU when it has no tuning record. They look only at
// shapes, strides and the target, and never measure.
#pragma once

#include "compiler/schedule/common/place.h"
#include "compiler/schedule/common/schedule.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// The rules' two steps. The first places the stages of a program that is schedulable, and has no
// hybrid operation. The second tiles them for the layouts that `given` has, and sets the panels
// that suit those tiles best.
Schedule PlaceForCpu(const TensorProgram& program, const PlacementChooser& chooser = {});
Result<Schedule> TileForCpu(const TensorProgram& program, Schedule schedule, const Variant& given,
                            const Target& target);

// Returns the rules' schedule, with the parameters packed as `variant` says. Fails if
// CheckSchedulable does, or if the variant has the wrong number of parameters.
Result<Schedule> CpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                 const Target& target);

// Returns the variant that suits that schedule best, assuming that any parameter can be packed.
Result<Variant> CpuRuleVariant(const TensorProgram& program, const Target& target);

}  // namespace granary
