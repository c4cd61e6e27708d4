// The machines that Granary generates code for. A target is a named set of features, never one CPU
// model, so that similar machines share cached results. target.cc has one row for each target, and
// runtime/cpu_features.h one for each feature.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cpu_features.h"
#include "support/error.h"

namespace granary {

using runtime::Feature;
using runtime::FeatureSet;

// The instruction set of a target's CPU. For a GPU, that is the CPU that drives it.
enum class Architecture : uint8_t { kX86, kArm };

// What a build may round beyond what the model says.
enum class Precision : uint8_t {
  kF32,   // Nothing.
  kTf32,  // A GPU rounds the f32 operands of a matrix product.
  // The f32 weights of products and embeddings are stored as 16-bit floats.
  kF16Weights,
  kBf16Weights,
};

// These use the names that `--precision` takes.
Result<Precision> PrecisionNamed(std::string_view name);
std::string_view Name(Precision precision);

struct Target {
  std::string_view name;  // As `--target` takes it.
  Architecture architecture;
  std::string_view triple;
  std::string_view llvm_cpu;
  FeatureSet features;  // All that generated code may use, including what `llvm_cpu` implies.
  int64_t vector_bytes;
  int64_t vector_registers;
  int64_t compute_capability = 0;  // 80 for sm_80, and 0 for a CPU.
  int64_t multiprocessors = 0;     // As many as the generation's largest data-centre GPU has.

  constexpr bool Has(Feature feature) const { return features.Has(feature); }
  // Whether one instruction adds four products of bytes to each i32 lane. On x86 one factor must be
  // unsigned and the other signed, and on Arm they must be alike. The instructions are in
  // compiler/codegen/common/dot_product.cc.
  constexpr bool HasByteDot() const { return Has(Feature::kAvx512Vnni) || Has(Feature::kDotProd); }
  // Whether one instruction sums two products of i16 in each i32 lane.
  constexpr bool HasPairDot() const { return Has(Feature::kSsse3); }
  constexpr bool IsGpu() const { return compute_capability != 0; }
};

// The CPU targets of one architecture are listed in rising order of preference. A later one need
// not have all the features of an earlier one.
std::span<const Target> AllTargets();
std::span<const Target> CpuTargets();  // Those that have one level.
std::span<const Target> GpuTargets();

// Returns the targets whose code a library for `target` holds, the most preferred first. That is
// `target` alone, except for x86-64, which stands for every level of its architecture.
std::vector<Target> LevelsOf(const Target& target);

// Fails on an unknown name, with a message that lists the targets. "native" is unknown here,
// because a task must not depend on the machine that runs it; see host.h.
Result<Target> TargetNamed(std::string_view name);

// Returns the CPU target that runs a model's library, and the kernels that its GPU cannot run. A
// CPU target is its own host.
Target HostOf(const Target& target);

// Returns the feature string that LLVM needs beside `llvm_cpu`, such as "+avx512vnni". For a GPU,
// it selects the version of PTX.
std::string LlvmFeatures(const Target& target);

}  // namespace granary
