#include "compiler/target.h"

#include <array>

namespace granary {
namespace {

constexpr std::string_view kX86Triple = "x86_64-unknown-linux-gnu";
constexpr std::string_view kArmTriple = "aarch64-unknown-linux-gnu";

constexpr auto kTargets = std::to_array<Target>({
    {"x86-64-v2", Architecture::kX86, kX86Triple, "x86-64-v2", 16, 16, false},
    {"x86-64-v3", Architecture::kX86, kX86Triple, "x86-64-v3", 32, 16, true},
    {"x86-64-v4", Architecture::kX86, kX86Triple, "x86-64-v4", 64, 32, true},
    {"aarch64", Architecture::kArm, kArmTriple, "generic", 16, 32, true},
});

}  // namespace

std::span<const Target> AllTargets() { return kTargets; }

Result<Target> TargetNamed(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
  }
  return Fail("unknown target '{}'; the targets are {}", name, Join(kTargets, ", ", &Target::name));
}

}  // namespace granary
