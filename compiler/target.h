// The machines that Granary generates code for. Each is a named level, never one CPU model, so
// that similar machines share results.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/error.h"

namespace granary {

enum class Architecture : uint8_t { kX86, kArm };

struct Target {
  std::string_view name;
  Architecture architecture;
  std::string_view triple;
  std::string_view llvm_cpu;
  int64_t vector_bytes;
  int64_t vector_registers;
  bool has_fma;
};

std::span<const Target> AllTargets();

// Knows no "native": only the driver may look at the host.
Result<Target> TargetNamed(std::string_view name);

}  // namespace granary
