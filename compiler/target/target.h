// The machines that Granary generates code for. Each is a named level, never one CPU model, so
// that similar machines share results.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/error.h"

namespace granary {

// Of the CPU, which for a GPU is the one that drives it.
enum class Architecture : uint8_t { kX86, kArm };

// What a matrix product of f32 may round its factors to.
enum class Precision : uint8_t { kF32, kTf32 };

// "f32" or "tf32".
Result<Precision> PrecisionNamed(std::string_view name);

struct Target {
  std::string_view name;
  Architecture architecture;
  std::string_view triple;
  std::string_view llvm_cpu;
  int64_t vector_bytes;
  int64_t vector_registers;
  bool has_fma;
  bool has_byte_dot = false;       // Adds four products of a u8 and an i8 to each lane of i32s.
  int64_t compute_capability = 0;  // Of a GPU, as in sm_80.
  int64_t multiprocessors = 0;     // Of its generation's largest data-centre GPU.

  bool IsGpu() const { return compute_capability != 0; }
};

std::span<const Target> AllTargets();
std::span<const Target> CpuTargets();
std::span<const Target> GpuTargets();

// The CPU that runs a model's library, and whatever its GPU cannot. A CPU is its own host.
Target HostOf(const Target& target);

// Knows no "native": only the driver may look at the host.
Result<Target> TargetNamed(std::string_view name);

}  // namespace granary
