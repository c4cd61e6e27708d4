// The one list of CPU features. The compiler describes each target as a set of them, a model's
// table holds the set that its kernels need, and cpu.h finds the set that a machine has.
//
// To add a feature, give it an enumerator and a row in kFeatures.
#pragma once

#include <stdint.h>

namespace granary::runtime {

// An enumerator's number is its bit in a model's table. Models from different releases may share
// one copy of the runtime, so a new feature goes at the end.
enum class Feature : uint8_t {
  kSse3,
  kSsse3,
  kCmpxchg16b,
  kSse41,
  kSse42,
  kPopcnt,
  kLahf,
  kAvx,
  kAvx2,
  kFma,  // Fused multiply-add. Every AArch64 CPU and every GPU has it too.
  kMovbe,
  kF16c,
  kBmi1,
  kBmi2,
  kLzcnt,
  kOsAvx,  // The operating system saves the 256-bit registers.
  kAvx512F,
  kAvx512Dq,
  kAvx512Cd,
  kAvx512Bw,
  kAvx512Vl,
  kOsAvx512,    // The operating system saves the 512-bit and the mask registers.
  kAvx512Vnni,  // Adds four products of a u8 and an i8 to each i32 lane, in one instruction.
  kDotProd,     // Arm's equivalent, for bytes that are all signed or all unsigned.
};

struct FeatureSet {
  static constexpr FeatureSet Of(auto... features) {
    return {((uint64_t{1} << static_cast<int>(features)) | ...)};
  }

  constexpr bool Has(Feature feature) const { return Contains(Of(feature)); }
  constexpr bool Contains(FeatureSet other) const { return (bits & other.bits) == other.bits; }
  constexpr FeatureSet operator|(FeatureSet other) const { return {bits | other.bits}; }

  uint64_t bits;
};

enum class X86Register : uint8_t { kEax, kEbx, kEcx, kEdx };

// Says where a machine reports a feature: it has the feature if all the bits of `mask` are set in
// `output` after the instruction has run with `leaf` in EAX and `subleaf` in ECX. Arm's features
// are instead bits of the word that Linux calls HWCAP.
struct FeatureProbe {
  enum class Instruction : uint8_t { kCpuid, kXgetbv, kHwcap };

  Instruction instruction;
  uint32_t leaf;
  uint32_t subleaf;
  X86Register output;
  uint32_t mask;
};

constexpr FeatureProbe CpuidBit(uint32_t leaf, uint32_t subleaf, X86Register output, int bit) {
  return {FeatureProbe::Instruction::kCpuid, leaf, subleaf, output, uint32_t{1} << bit};
}

constexpr FeatureProbe Xcr0Bits(uint32_t mask) {
  return {FeatureProbe::Instruction::kXgetbv, 0, 0, X86Register::kEax, mask};
}

constexpr FeatureProbe HwcapBit(int bit) {
  return {FeatureProbe::Instruction::kHwcap, 0, 0, X86Register::kEax, uint32_t{1} << bit};
}

struct FeatureInfo {
  Feature key;
  const char* name;       // Completes the message "this machine lacks ...".
  const char* llvm_name;  // Null for a feature of the operating system.
  FeatureProbe probe;
};

// A refusal names the first missing feature, so the more basic ones come first.
inline constexpr FeatureInfo kFeatures[] = {
    {Feature::kSse3, "SSE3", "sse3", CpuidBit(1, 0, X86Register::kEcx, 0)},
    {Feature::kSsse3, "SSSE3", "ssse3", CpuidBit(1, 0, X86Register::kEcx, 9)},
    {Feature::kCmpxchg16b, "CMPXCHG16B", "cx16", CpuidBit(1, 0, X86Register::kEcx, 13)},
    {Feature::kSse41, "SSE4.1", "sse4.1", CpuidBit(1, 0, X86Register::kEcx, 19)},
    {Feature::kSse42, "SSE4.2", "sse4.2", CpuidBit(1, 0, X86Register::kEcx, 20)},
    {Feature::kPopcnt, "POPCNT", "popcnt", CpuidBit(1, 0, X86Register::kEcx, 23)},
    {Feature::kLahf, "LAHF", "sahf", CpuidBit(0x80000001, 0, X86Register::kEcx, 0)},
    {Feature::kAvx, "AVX", "avx", CpuidBit(1, 0, X86Register::kEcx, 28)},
    {Feature::kAvx2, "AVX2", "avx2", CpuidBit(7, 0, X86Register::kEbx, 5)},
    {Feature::kFma, "FMA", "fma", CpuidBit(1, 0, X86Register::kEcx, 12)},
    {Feature::kMovbe, "MOVBE", "movbe", CpuidBit(1, 0, X86Register::kEcx, 22)},
    {Feature::kF16c, "F16C", "f16c", CpuidBit(1, 0, X86Register::kEcx, 29)},
    {Feature::kBmi1, "BMI1", "bmi", CpuidBit(7, 0, X86Register::kEbx, 3)},
    {Feature::kBmi2, "BMI2", "bmi2", CpuidBit(7, 0, X86Register::kEbx, 8)},
    {Feature::kLzcnt, "LZCNT", "lzcnt", CpuidBit(0x80000001, 0, X86Register::kEcx, 5)},
    {Feature::kOsAvx, "the operating system's support for AVX", nullptr, Xcr0Bits(0x06)},
    {Feature::kAvx512F, "AVX512F", "avx512f", CpuidBit(7, 0, X86Register::kEbx, 16)},
    {Feature::kAvx512Dq, "AVX512DQ", "avx512dq", CpuidBit(7, 0, X86Register::kEbx, 17)},
    {Feature::kAvx512Cd, "AVX512CD", "avx512cd", CpuidBit(7, 0, X86Register::kEbx, 28)},
    {Feature::kAvx512Bw, "AVX512BW", "avx512bw", CpuidBit(7, 0, X86Register::kEbx, 30)},
    {Feature::kAvx512Vl, "AVX512VL", "avx512vl", CpuidBit(7, 0, X86Register::kEbx, 31)},
    {Feature::kOsAvx512, "the operating system's support for AVX-512", nullptr, Xcr0Bits(0xe0)},
    {Feature::kAvx512Vnni, "AVX512_VNNI", "avx512vnni", CpuidBit(7, 0, X86Register::kEcx, 11)},
    {Feature::kDotProd, "the dot product instructions", "dotprod", HwcapBit(20)},
};

// What every AArch64 CPU has, so that it needs no probe.
inline constexpr FeatureSet kAarch64Baseline = FeatureSet::Of(Feature::kFma);

}  // namespace granary::runtime
