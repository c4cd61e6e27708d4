// Runs ptxas, the CUDA Toolkit's assembler. It gets an empty environment and only in-memory files,
// so that its output does not depend on where it runs.
#pragma once

#include <filesystem>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"

namespace granary {

// Assembles `kernel.ptx` into the cubin `kernel.object`, and fills in each launch's registers and
// spills. Fails if ptxas cannot be started, rejects the PTX, or does not report those figures.
Status RunPtxas(const std::filesystem::path& ptxas, const Target& target, KernelObject& kernel);

}  // namespace granary
