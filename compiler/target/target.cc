#include "compiler/target/target.h"

#include <algorithm>
#include <array>

namespace granary {
namespace {

constexpr std::string_view kX86Triple = "x86_64-unknown-linux-gnu";
constexpr std::string_view kArmTriple = "aarch64-unknown-linux-gnu";
constexpr std::string_view kCudaTriple = "nvptx64-nvidia-cuda";

constexpr auto kTargets = std::to_array<Target>({
    {"x86-64-v2", Architecture::kX86, kX86Triple, "x86-64-v2", 16, 16, false},
    {"x86-64-v3", Architecture::kX86, kX86Triple, "x86-64-v3", 32, 16, true},
    {"x86-64-v4", Architecture::kX86, kX86Triple, "x86-64-v4", 64, 32, true},
    {"x86-64-v4-vnni", Architecture::kX86, kX86Triple, "x86-64-v4", 64, 32, true, true},
    {"aarch64", Architecture::kArm, kArmTriple, "generic", 16, 32, true},
    {"cuda:sm_80", Architecture::kX86, kCudaTriple, "sm_80", 16, 255, true, false, 80, 108},
    {"cuda:sm_90", Architecture::kX86, kCudaTriple, "sm_90", 16, 255, true, false, 90, 132},
});

const Target* FirstGpu() { return std::ranges::find_if(kTargets, &Target::IsGpu); }

}  // namespace

Result<Precision> PrecisionNamed(std::string_view name) {
  if (name != "f32" && name != "tf32")
    return Fail("unknown precision '{}'; it is f32 or tf32", name);
  return name == "f32" ? Precision::kF32 : Precision::kTf32;
}

std::span<const Target> AllTargets() { return kTargets; }
std::span<const Target> CpuTargets() { return {kTargets.begin(), FirstGpu()}; }
std::span<const Target> GpuTargets() { return {FirstGpu(), kTargets.end()}; }

Target HostOf(const Target& target) {
  return target.IsGpu() ? Must(TargetNamed("x86-64-v3")) : target;
}

Result<Target> TargetNamed(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
  }
  return Fail("unknown target '{}'; the targets are {}", name, Join(kTargets, ", ", &Target::name));
}

}  // namespace granary
