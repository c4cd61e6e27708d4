// What code generation hands to the link stage for one kernel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

struct KernelObject {
  std::string symbol;  // A GranaryKernel: hidden, and in a COMDAT group of this name.
  int64_t scratch_bytes = 0;
  int64_t thread_scratch_bytes = 0;
  std::string object;  // A position-independent ELF relocatable file.
};

std::string Encode(const KernelObject& kernel);
Result<KernelObject> DecodeKernelObject(std::string_view bytes);

}  // namespace granary
