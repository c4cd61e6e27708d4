// The search space of a kernel on a CPU. The first knobs place its stages, and the others are the
// fields of each nest's Tiling. A product's weights are packed in panels as wide as its tile.
#pragma once

#include <functional>

#include "compiler/schedule/common/schedule.h"
#include "compiler/schedule/space/knobs.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// Returns the function that walks the space. It keeps no reference to the arguments. Fails if the
// rules do.
Result<std::function<Schedule(const Chooser&)>> CpuWalk(const TensorProgram& program,
                                                        const Target& target);

}  // namespace granary
