// The definition of the primitives that evaluate an ensemble of decision trees.
#pragma once

#include <span>

#include "compiler/lower/program_builder.h"

namespace granary {

// Returns the loops that fill `y` with the value of `node`, for which WalksTrees holds.
Block WalkTrees(const Buffer& y, const Node& node, const TensorProgram& program,
                std::span<const Tensor> inputs);

}  // namespace granary
