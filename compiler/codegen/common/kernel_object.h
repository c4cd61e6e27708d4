// What code generation hands to the link stage for one kernel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

// One entry point of a kernel for a GPU. Its parameters, of 8 bytes each, are the kernel's buffers,
// its scratch, its variables, and the address of a GranaryFault.
struct Launch {
  std::string entry;
  Expr blocks;
  int64_t threads = 0;
  int64_t block_bytes = 0;  // Of shared memory.
  // As ptxas reports them, for one thread.
  int64_t registers = 0;
  int64_t spilled_bytes = 0;
};

struct KernelObject {
  std::string symbol;  // A GranaryKernel: hidden, and in a COMDAT group of this name.
  // In the kernel's variables s0, s1 and so on, whose values it finds in GranaryFrame::variables.
  Expr scratch_bytes;
  Expr thread_scratch_bytes;
  std::string object;  // A position-independent ELF relocatable file, or for a GPU a cubin.
  // Only for a GPU, where `symbol` is no more than a name.
  std::string ptx;
  std::vector<Launch> launches;  // In order.

  bool IsForGpu() const { return !ptx.empty(); }
};

std::string Encode(const KernelObject& kernel);
Result<KernelObject> DecodeKernelObject(std::string_view bytes);

}  // namespace granary
