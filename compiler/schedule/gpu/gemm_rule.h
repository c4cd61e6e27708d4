// The rule that chooses the tile sizes of a matrix product on a GPU.
#pragma once

#include <vector>

#include "compiler/schedule/gpu/gemm_view.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/target/target.h"

namespace granary {

// Returns the block tiles and split-K factors that a small cost model finds fastest, for each range
// of the symbolic extents. The last one's condition always holds. `dtype` is the type of the tiles
// in shared memory.
std::vector<Version> ChooseGemmVersions(const GemmView& view, DType dtype, bool uses_tensor_cores,
                                        const Target& target);

}  // namespace granary
