// Fuses a graph's nodes into kernels, and outlines each kernel into a function.
#pragma once

#include "compiler/fusion/concatenation.h"
#include "ir/graph/graph.h"

namespace granary {

struct LiftedModel;

// Cuts a function into kernels. A kernel holds at most one reduction or contraction, with the cheap
// work around it, or else a single sequential primitive. A large depthwise convolution
// may also share the kernel of the 1x1 convolution after it. The function must hold no weights or
// calls, and each of its constants must have one element.
//
// Every call gets a function of its own, with one result and with parameters in order of first
// use. Main keeps its parameters and otherwise holds only
//   - calls, whose origins list those of their nodes;
//   - reshapes, which cost nothing: they give another shape to the same memory;
//   - the concatenations that the planner is to assemble;
//   - the effects, in their order and with their bodies as they were, and their fields.
// A call comes after every effect that came before one of its nodes.
Module Fuse(Function function, Concatenation concatenation = Concatenation::kByKernel);

// Fuses every region of a model that SplitRegions has partitioned. A region's kernels
// join its module, so main calls regions, and those call kernels. Only a call of a region has a
// name, which is its back end.
void FuseKernels(LiftedModel& model);

}  // namespace granary
