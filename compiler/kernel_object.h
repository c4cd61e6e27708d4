// What code generation hands to the link stage for one kernel.
#pragma once

#include <string>
#include <string_view>

#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

struct KernelObject {
  std::string symbol;  // A GranaryKernel: hidden, and in a COMDAT group of this name.
  // In the kernel's variables s0, s1 and so on, whose values it finds in GranaryFrame::variables.
  Expr scratch_bytes;
  Expr thread_scratch_bytes;
  std::string object;  // A position-independent ELF relocatable file.
};

std::string Encode(const KernelObject& kernel);
Result<KernelObject> DecodeKernelObject(std::string_view bytes);

}  // namespace granary
