// Implements the PTX instructions that a warp's lanes execute together. The fragment layouts follow
// the PTX manual and share no code with the compiler's, so that they check it independently.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "tests/cuda/fake/ptx.h"

namespace granary::fake_cuda {

constexpr int kLanes = 32;

// The values of each lane.
using WarpValues = std::array<uint64_t*, kLanes>;

void ShuffleLanes(const PtxInstruction& shfl, const WarpValues& lanes);
// `row_at` gives the 16 bytes at an address in shared memory.
void LoadMatrices(const PtxInstruction& ldmatrix, const WarpValues& lanes,
                  const std::function<const char*(uint64_t address)>& row_at);
void MultiplyMatrices(const PtxInstruction& mma, const WarpValues& lanes);

}  // namespace granary::fake_cuda
