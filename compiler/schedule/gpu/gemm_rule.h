// The rule that chooses the tile sizes of a matrix product on a GPU.
#pragma once

#include "compiler/schedule/gpu/gemm_view.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/target/target.h"

namespace granary {

// Returns the block tile and the split-K factor that a small cost model finds fastest. `dtype` is
// the type of the tiles in shared memory.
TiledGemm ChooseGemmTiling(const GemmView& view, DType dtype, bool uses_tensor_cores,
                           const Target& target);

}  // namespace granary
