// Refuses a CPU that would meet an illegal instruction in a model's kernels.
#pragma once

#include <stdint.h>

#include "runtime/c_interface.h"

namespace granary::runtime {

// The registers in which an x86 CPU and its operating system say what they support.
struct CpuFeatures {
  uint32_t leaf1_ecx;
  uint32_t leaf7_ebx;
  uint32_t extended_leaf1_ecx;
  uint32_t xcr0;
  uint32_t leaf7_ecx;
};

// All zero on other architectures.
CpuFeatures HostFeatures();

// Level 0 needs nothing.
GranaryStatus CheckCpu(const CpuFeatures& features, int64_t x86_level, GranaryError* error);

}  // namespace granary::runtime
