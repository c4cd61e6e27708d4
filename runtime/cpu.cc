#include "runtime/cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "runtime/model_table.h"
#include "runtime/report.h"

namespace granary::runtime {
namespace {

struct Requirement {
  int level;
  uint32_t CpuFeatures::* word;
  uint32_t bits;
  const char* name;
};

// Levels 2 to 4 are those of the x86-64 psABI.
constexpr Requirement kRequirements[] = {
    {2, &CpuFeatures::leaf1_ecx, 1U << 0, "SSE3"},
    {2, &CpuFeatures::leaf1_ecx, 1U << 9, "SSSE3"},
    {2, &CpuFeatures::leaf1_ecx, 1U << 13, "CMPXCHG16B"},
    {2, &CpuFeatures::leaf1_ecx, 1U << 19, "SSE4.1"},
    {2, &CpuFeatures::leaf1_ecx, 1U << 20, "SSE4.2"},
    {2, &CpuFeatures::leaf1_ecx, 1U << 23, "POPCNT"},
    {2, &CpuFeatures::extended_leaf1_ecx, 1U << 0, "LAHF"},
    {3, &CpuFeatures::leaf1_ecx, 1U << 28, "AVX"},
    {3, &CpuFeatures::leaf7_ebx, 1U << 5, "AVX2"},
    {3, &CpuFeatures::leaf1_ecx, 1U << 12, "FMA"},
    {3, &CpuFeatures::leaf1_ecx, 1U << 22, "MOVBE"},
    {3, &CpuFeatures::leaf1_ecx, 1U << 29, "F16C"},
    {3, &CpuFeatures::leaf7_ebx, 1U << 3, "BMI1"},
    {3, &CpuFeatures::leaf7_ebx, 1U << 8, "BMI2"},
    {3, &CpuFeatures::extended_leaf1_ecx, 1U << 5, "LZCNT"},
    {3, &CpuFeatures::xcr0, 0x06, "the operating system's support for AVX"},
    {4, &CpuFeatures::leaf7_ebx, 1U << 16, "AVX512F"},
    {4, &CpuFeatures::leaf7_ebx, 1U << 17, "AVX512DQ"},
    {4, &CpuFeatures::leaf7_ebx, 1U << 28, "AVX512CD"},
    {4, &CpuFeatures::leaf7_ebx, 1U << 30, "AVX512BW"},
    {4, &CpuFeatures::leaf7_ebx, 1U << 31, "AVX512VL"},
    {4, &CpuFeatures::xcr0, 0xe0, "the operating system's support for AVX-512"},
    {kVnniLevel, &CpuFeatures::leaf7_ecx, 1U << 11, "AVX512_VNNI"},
};

}  // namespace

CpuFeatures HostFeatures() {
  CpuFeatures features = {};
#ifdef __x86_64__
  // A leaf that the CPU lacks leaves its word zero.
  uint32_t unused = 0;
  __get_cpuid(1, &unused, &unused, &features.leaf1_ecx, &unused);
  __get_cpuid_count(7, 0, &unused, &features.leaf7_ebx, &features.leaf7_ecx, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &features.extended_leaf1_ecx, &unused);
  if ((features.leaf1_ecx & bit_OSXSAVE) != 0) {
    asm volatile("xgetbv" : "=a"(features.xcr0), "=d"(unused) : "c"(0));
  }
#endif
  return features;
}

GranaryStatus CheckCpu(const CpuFeatures& features, int64_t x86_level, GranaryError* error) {
  for (const Requirement& need : kRequirements) {
    if (need.level <= x86_level && (features.*need.word & need.bits) != need.bits) {
      const bool has_vnni = x86_level == kVnniLevel;
      return Report(error, GRANARY_UNSUPPORTED_CPU,
                    "the model was compiled for x86-64-v%ld%s, and this machine lacks %s",
                    has_vnni ? 4 : x86_level, has_vnni ? "-vnni" : "", need.name);
    }
  }
  return GRANARY_OK;
}

}  // namespace granary::runtime
