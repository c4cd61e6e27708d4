#include "compiler/target/target.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <ranges>
#include <vector>

#include "support/enum_table.h"

namespace granary {
namespace {

using enum Feature;

// The microarchitecture levels of the x86-64 psABI.
constexpr FeatureSet kX86V2 =
    FeatureSet::Of(kSse3, kSsse3, kCmpxchg16b, kSse41, kSse42, kPopcnt, kLahf);
constexpr FeatureSet kX86V3 =
    kX86V2 | FeatureSet::Of(kAvx, kAvx2, kFma, kMovbe, kF16c, kBmi1, kBmi2, kLzcnt, kOsAvx);
constexpr FeatureSet kX86V4 =
    kX86V3 | FeatureSet::Of(kAvx512F, kAvx512Dq, kAvx512Cd, kAvx512Bw, kAvx512Vl, kOsAvx512);

constexpr Target X86Target(std::string_view name, std::string_view llvm_cpu, FeatureSet features) {
  const bool has_avx512 = features.Has(kAvx512F);
  const int64_t narrow_bytes = features.Has(kAvx2) ? 32 : 16;
  return {.name = name,
          .architecture = Architecture::kX86,
          .triple = "x86_64-unknown-linux-gnu",
          .llvm_cpu = llvm_cpu,
          .features = features,
          .vector_bytes = has_avx512 ? 64 : narrow_bytes,
          .vector_registers = has_avx512 ? 32 : 16};
}

constexpr Target ArmTarget(std::string_view name, FeatureSet features) {
  return {.name = name,
          .architecture = Architecture::kArm,
          .triple = "aarch64-unknown-linux-gnu",
          .llvm_cpu = "generic",
          .features = features,
          .vector_bytes = 16,
          .vector_registers = 32};
}

constexpr Target CudaTarget(std::string_view name, int64_t compute_capability,
                            int64_t multiprocessors) {
  return {.name = name,
          .architecture = Architecture::kX86,
          .triple = "nvptx64-nvidia-cuda",
          .llvm_cpu = name.substr(name.find(':') + 1),
          .features = FeatureSet::Of(kFma),
          .vector_bytes = 16,
          .vector_registers = 255,
          .compute_capability = compute_capability,
          .multiprocessors = multiprocessors};
}

// The target of several levels comes first, and then the CPUs. Within an architecture, a later row
// is preferred for "native". The first row that names an LLVM CPU must have exactly that CPU's
// features: LlvmFeatures relies on it. rules/private/toolchain.bzl repeats the names, and
// target_test checks that it agrees.
constexpr std::array kTargets = {
    X86Target("x86-64", "x86-64-v2", kX86V2),
    X86Target("x86-64-v2", "x86-64-v2", kX86V2),
    X86Target("x86-64-v3", "x86-64-v3", kX86V3),
    X86Target("x86-64-v4", "x86-64-v4", kX86V4),
    X86Target("x86-64-v4-vnni", "x86-64-v4", kX86V4 | FeatureSet::Of(kAvx512Vnni)),
    ArmTarget("aarch64", runtime::kAarch64Baseline),
    ArmTarget("aarch64-dotprod", runtime::kAarch64Baseline | FeatureSet::Of(kDotProd)),
    CudaTarget("cuda:sm_80", /*compute_capability=*/80, /*multiprocessors=*/108),
    CudaTarget("cuda:sm_90", /*compute_capability=*/90, /*multiprocessors=*/132),
};
static_assert(std::ranges::is_partitioned(kTargets, std::logical_not(), &Target::IsGpu));

struct PrecisionInfo {
  Precision key;
  std::string_view name;
};

constexpr auto kPrecisions = MakeEnumTable<PrecisionInfo>({
    {Precision::kF32, "f32"},
    {Precision::kTf32, "tf32"},
    {Precision::kF16Weights, "f16-weights"},
    {Precision::kBf16Weights, "bf16-weights"},
});

const Target* FirstGpu() { return std::ranges::find_if(kTargets, &Target::IsGpu); }

}  // namespace

Result<Precision> PrecisionNamed(std::string_view name) {
  if (const std::optional<Precision> precision = kPrecisions.Named(name)) return *precision;
  return Fail("unknown precision '{}'; it is one of {}", name,
              Join(kPrecisions, ", ", &PrecisionInfo::name));
}

std::string_view Name(Precision precision) { return kPrecisions[precision].name; }

std::span<const Target> AllTargets() { return kTargets; }
std::span<const Target> CpuTargets() { return {kTargets.begin() + 1, FirstGpu()}; }
std::span<const Target> GpuTargets() { return {FirstGpu(), kTargets.end()}; }

std::vector<Target> LevelsOf(const Target& target) {
  if (target.name != kTargets.front().name) return {target};
  std::vector<Target> levels;
  for (const Target& level : CpuTargets() | std::views::reverse) {
    if (level.architecture == target.architecture) levels.push_back(level);
  }
  return levels;
}

Result<Target> TargetNamed(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
  }
  return Fail("unknown target '{}'; the targets are {}", name, Join(kTargets, ", ", &Target::name));
}

Target HostOf(const Target& target) {
  return target.IsGpu() ? Must(TargetNamed("x86-64-v3")) : target;
}

std::string LlvmFeatures(const Target& target) {
  // The oldest PTX that knows sm_90, so that drivers from CUDA 11.8 on can compile it.
  if (target.IsGpu()) return "+ptx78";
  const Target* base = std::ranges::find(kTargets, target.llvm_cpu, &Target::llvm_cpu);
  GRANARY_CHECK(base != kTargets.end());
  std::vector<std::string> additions;
  for (const runtime::FeatureInfo& feature : runtime::kFeatures) {
    if (target.Has(feature.key) && !base->Has(feature.key) && feature.llvm_name != nullptr)
      additions.push_back(Format("+{}", feature.llvm_name));
  }
  return Join(additions, ",");
}

}  // namespace granary
