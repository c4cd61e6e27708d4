// Runs the CUDA Toolkit's assembler, with no environment and no file outside memory.
#pragma once

#include <filesystem>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"

namespace granary {

// Gives a kernel that has its PTX the cubin, and its launches what ptxas reports of them.
Status RunPtxas(const std::filesystem::path& ptxas, const Target& target, KernelObject& kernel);

}  // namespace granary
