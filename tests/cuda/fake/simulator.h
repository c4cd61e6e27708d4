// Runs PTX, one block after another, and each thread until it must wait for others. An access that
// is misaligned or out of bounds is a violation, and so are threads that wait in different places.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/cuda/fake/device_memory.h"
#include "tests/cuda/fake/ptx.h"

namespace granary::fake_cuda {

struct Grid {
  uint64_t blocks;
  uint64_t threads;
  uint64_t shared_bytes;
  std::vector<uint64_t> parameters;
};

void Simulate(const PtxEntry& entry, const Grid& grid, DeviceMemory& memory);

}  // namespace granary::fake_cuda
