#pragma once

#include <functional>

#include "compiler/schedule/common/schedule.h"
#include "compiler/schedule/space/knobs.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// Stages stay where the rule places them. The knobs are those of each nest's Tiling, and a
// product's weights are packed in panels as wide as its tile. Fails where the rule does.
Result<std::function<Schedule(const Chooser&)>> CpuWalk(const TensorProgram& program,
                                                        const Target& target);

}  // namespace granary
