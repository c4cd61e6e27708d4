#include "runtime/cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include "runtime/report.h"

namespace granary::runtime {

#ifdef __x86_64__

namespace {

struct Outputs {
  uint32_t eax;
  uint32_t ebx;
  uint32_t ecx;
  uint32_t edx;

  uint32_t operator[](X86Register name) const {
    switch (name) {
      case X86Register::kEax:
        return eax;
      case X86Register::kEbx:
        return ebx;
      case X86Register::kEcx:
        return ecx;
      case X86Register::kEdx:
        return edx;
    }
    __builtin_unreachable();
  }
};

// Returns zeros for a leaf that the CPU lacks.
Outputs Cpuid(uint32_t leaf, uint32_t subleaf) {
  Outputs outputs = {};
  __get_cpuid_count(leaf, subleaf, &outputs.eax, &outputs.ebx, &outputs.ecx, &outputs.edx);
  return outputs;
}

// Returns zeros unless the operating system has enabled the instruction.
Outputs Xgetbv(uint32_t subleaf) {
  Outputs outputs = {};
  if ((Cpuid(1, 0).ecx & bit_OSXSAVE) != 0) {
    asm volatile("xgetbv" : "=a"(outputs.eax), "=d"(outputs.edx) : "c"(subleaf));
  }
  return outputs;
}

Outputs Execute(const FeatureProbe& probe) {
  if (probe.instruction == FeatureProbe::Instruction::kHwcap) return {};
  return probe.instruction == FeatureProbe::Instruction::kCpuid ? Cpuid(probe.leaf, probe.subleaf)
                                                                : Xgetbv(probe.subleaf);
}

bool HaveSameOutputs(const FeatureProbe& a, const FeatureProbe& b) {
  return a.instruction == b.instruction && a.leaf == b.leaf && a.subleaf == b.subleaf;
}

}  // namespace

// CPUID traps to the hypervisor in a virtual machine, so one execution serves all the features
// that it reports.
FeatureSet HostFeatures() {
  FeatureSet present = {};
  FeatureSet probed = {};
  for (const FeatureInfo& first : kFeatures) {
    if (probed.Has(first.key)) continue;
    const Outputs outputs = Execute(first.probe);
    for (const FeatureInfo& feature : kFeatures) {
      const FeatureProbe& probe = feature.probe;
      if (!HaveSameOutputs(probe, first.probe)) continue;
      probed = probed | FeatureSet::Of(feature.key);
      if ((outputs[probe.output] & probe.mask) == probe.mask)
        present = present | FeatureSet::Of(feature.key);
    }
  }
  return present;
}

#else

FeatureSet HostFeatures() {
  const uint64_t hwcap = getauxval(AT_HWCAP);
  FeatureSet present = kAarch64Baseline;
  for (const FeatureInfo& feature : kFeatures) {
    const FeatureProbe& probe = feature.probe;
    if (probe.instruction == FeatureProbe::Instruction::kHwcap && (hwcap & probe.mask) != 0)
      present = present | FeatureSet::Of(feature.key);
  }
  return present;
}

#endif

GranaryStatus CheckCpu(FeatureSet available, FeatureSet required, const char* target_name,
                       GranaryError* error) {
  if (available.Contains(required)) return GRANARY_OK;
  for (const FeatureInfo& feature : kFeatures) {
    if (!required.Has(feature.key) || available.Has(feature.key)) continue;
    return Report(error, GRANARY_UNSUPPORTED_CPU,
                  "the model was compiled for %s, and this machine lacks %s", target_name,
                  feature.name);
  }
  // The models in one program share one copy of the runtime, which may be an older release's.
  return Report(error, GRANARY_UNSUPPORTED_CPU,
                "the model was compiled for %s, which the runtime of an older model in this "
                "program cannot detect; compile that model again",
                target_name);
}

}  // namespace granary::runtime
