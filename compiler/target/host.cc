#include "compiler/target/host.h"

#include "runtime/cpu.h"

namespace granary {
namespace {

#ifdef __x86_64__
constexpr Architecture kHostArchitecture = Architecture::kX86;
#else
constexpr Architecture kHostArchitecture = Architecture::kArm;
#endif

}  // namespace

bool HostCanRun(const Target& target) {
  static const FeatureSet kHostFeatures = runtime::HostFeatures();
  return !target.IsGpu() && target.architecture == kHostArchitecture &&
         kHostFeatures.Contains(target.features);
}

Result<Target> ResolveTarget(std::string_view name) {
  if (name != "native") return TargetNamed(name);
  Target best = CpuTargets().front();
  for (const Target& target : CpuTargets()) {
    if (HostCanRun(target)) best = target;
  }
  return best;
}

}  // namespace granary
