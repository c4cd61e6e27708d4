// A KernelObject is what code generation hands to the link stage for one kernel. This header and
// its encoding do not depend on LLVM, so the driver can use them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

// Describes one entry point of a GPU kernel. Its parameters take 8 bytes each. They are, in order,
// the kernel's buffers, its scratch memory, its variables, and the address of a GranaryFault.
struct Launch {
  std::string entry;
  Expr blocks;
  int64_t threads = 0;
  int64_t block_bytes = 0;  // The shared memory that each block needs.
  // RunPtxas fills these in. Both are per thread.
  int64_t registers = 0;
  int64_t spilled_bytes = 0;
};

struct KernelObject {
  // The name of the kernel's GranaryKernel function, which is hidden, and of its COMDAT group.
  std::string symbol;
  // The scratch memory that all threads share, and that each thread needs for itself. Both are
  // formulas in the kernel's variables s0, s1 and so on, whose values GranaryFrame::variables
  // holds.
  Expr scratch_bytes;
  Expr thread_scratch_bytes;
  std::string object;  // A position-independent ELF relocatable file, or for a GPU a cubin.
  // Only a GPU kernel has these. Its code defines the launches' entry points, and not `symbol`.
  std::string ptx;
  std::vector<Launch> launches;  // They run in this order.

  bool IsForGpu() const { return !ptx.empty(); }
};

// These convert to and from the bytes of a task's result. Decoding fails on malformed bytes.
std::string Encode(const KernelObject& kernel);
Result<KernelObject> DecodeKernelObject(std::string_view bytes);

}  // namespace granary
