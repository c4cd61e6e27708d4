#include "compiler/target/target.h"

#include <string>
#include <tuple>
#include <vector>

#include "compiler/target/host.h"
#include "runtime/cpu.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::FieldsAre;

Target Named(std::string_view name) { return Ok(TargetNamed(name)); }

// Returns the strings of the list that a Starlark file assigns to `variable`.
std::vector<std::string> StarlarkList(std::string_view file, std::string_view variable) {
  file = file.substr(file.find(Format("\n{} = [", variable)));
  file = file.substr(0, file.find(']'));
  std::vector<std::string> items;
  for (size_t open = file.find('"'); open != std::string_view::npos;) {
    const size_t close = file.find('"', open + 1);
    items.emplace_back(file.substr(open + 1, close - open - 1));
    open = file.find('"', close + 1);
  }
  return items;
}

TEST(TargetTest, VectorsAndFmaFollowFromTheFeatures) {
  const auto describe = [](std::string_view name) {
    const Target target = Named(name);
    return std::tuple(target.vector_bytes, target.vector_registers, target.Has(Feature::kFma));
  };
  EXPECT_THAT(describe("x86-64-v2"), FieldsAre(16, 16, false));
  EXPECT_THAT(describe("x86-64-v3"), FieldsAre(32, 16, true));
  EXPECT_THAT(describe("x86-64-v4"), FieldsAre(64, 32, true));
  EXPECT_THAT(describe("aarch64"), FieldsAre(16, 32, true));
  EXPECT_THAT(describe("cuda:sm_80"), FieldsAre(16, 255, true));
}

TEST(TargetTest, LlvmIsToldOnlyWhatItsCpuDoesNotImply) {
  EXPECT_EQ(LlvmFeatures(Named("x86-64-v4")), "");
  EXPECT_EQ(LlvmFeatures(Named("x86-64-v4-vnni")), "+avx512vnni");
  EXPECT_EQ(LlvmFeatures(Named("aarch64")), "");
  EXPECT_EQ(LlvmFeatures(Named("cuda:sm_90")), "+ptx78");
  EXPECT_EQ(Named("cuda:sm_90").llvm_cpu, "sm_90");
}

TEST(TargetTest, EachFeatureInUseHasOneRow) {
  FeatureSet listed = {};
  for (const runtime::FeatureInfo& feature : runtime::kFeatures) {
    EXPECT_FALSE(listed.Has(feature.key)) << feature.name;
    listed = listed | FeatureSet::Of(feature.key);
  }
  for (const Target& target : AllTargets())
    EXPECT_TRUE(listed.Contains(target.features)) << target.name;
}

TEST(TargetTest, OnlyPlainX86HasSeveralLevels) {
  const auto levels = [](std::string_view name) {
    return Join(LevelsOf(Named(name)), " ", &Target::name);
  };
  EXPECT_EQ(levels("x86-64"), "x86-64-v4-vnni x86-64-v4 x86-64-v3 x86-64-v2");
  EXPECT_EQ(levels("x86-64-v2"), "x86-64-v2");
  EXPECT_EQ(levels("cuda:sm_90"), "cuda:sm_90");
}

TEST(TargetTest, TheBazelRulesListTheSameTargets) {
  std::vector<std::string> x86{"x86-64"};
  std::vector<std::string> arm;
  std::vector<std::string> cuda;
  for (const Target& target : CpuTargets())
    (target.architecture == Architecture::kX86 ? x86 : arm).emplace_back(target.name);
  for (const Target& target : GpuTargets()) cuda.emplace_back(target.name);

  const SharedBytes rules = Ok(MapFile("rules/private/toolchain.bzl"));
  EXPECT_EQ(StarlarkList(rules.view, "X86_LEVELS"), x86);
  EXPECT_EQ(StarlarkList(rules.view, "ARM_TARGETS"), arm);
  EXPECT_EQ(StarlarkList(rules.view, "CUDA_TARGETS"), cuda);
}

TEST(HostTest, AgreesWithTheCompilersOwnDetection) {
  const bool has_v4 = __builtin_cpu_supports("x86-64-v4") != 0;
  EXPECT_EQ(HostCanRun(Named("x86-64-v2")), __builtin_cpu_supports("x86-64-v2") != 0);
  EXPECT_EQ(HostCanRun(Named("x86-64-v3")), __builtin_cpu_supports("x86-64-v3") != 0);
  EXPECT_EQ(HostCanRun(Named("x86-64-v4")), has_v4);
  EXPECT_EQ(HostCanRun(Named("x86-64-v4-vnni")),
            has_v4 && __builtin_cpu_supports("avx512vnni") != 0);
  EXPECT_FALSE(HostCanRun(Named("aarch64")));
  EXPECT_FALSE(HostCanRun(Named("cuda:sm_80")));
}

TEST(HostTest, NativeIsTheMostCapableTargetThatRuns) {
  const Target native = Ok(ResolveTarget("native"));
  EXPECT_TRUE(HostCanRun(native));
  for (const Target& target : CpuTargets()) {
    if (!HostCanRun(target)) continue;
    EXPECT_TRUE(native.features.Contains(target.features)) << target.name;
  }
}

TEST(HostTest, ARefusalNamesTheFirstMissingFeature) {
  const auto refusal = [](FeatureSet available, FeatureSet required, const char* name) {
    GranaryError error;
    const GranaryStatus status = runtime::CheckCpu(available, required, name, &error);
    if (status == GRANARY_OK) return std::string();
    EXPECT_EQ(status, GRANARY_UNSUPPORTED_CPU);
    return std::string(error.message);
  };
  const FeatureSet v3 = Named("x86-64-v3").features;
  const FeatureSet v4 = Named("x86-64-v4").features;
  EXPECT_EQ(refusal({}, {}, ""), "");
  EXPECT_EQ(refusal(v4, v3, "x86-64-v3"), "");
  EXPECT_EQ(refusal(v3, v4, "x86-64-v4"),
            "the model was compiled for x86-64-v4, and this machine lacks AVX512F");
  EXPECT_EQ(refusal(v4, Named("x86-64-v4-vnni").features, "x86-64-v4-vnni"),
            "the model was compiled for x86-64-v4-vnni, and this machine lacks AVX512_VNNI");
  EXPECT_THAT(refusal(v4, {uint64_t{1} << 63}, "later"), testing::HasSubstr("cannot detect"));
}

}  // namespace
}  // namespace granary
