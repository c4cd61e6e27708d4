#include "compiler/target/host.h"

namespace granary {

Result<Target> ResolveTarget(std::string_view name) {
  if (name != "native") return TargetNamed(name);
  if (__builtin_cpu_supports("x86-64-v4"))
    return TargetNamed(__builtin_cpu_supports("avx512vnni") ? "x86-64-v4-vnni" : "x86-64-v4");
  return TargetNamed(__builtin_cpu_supports("x86-64-v3") ? "x86-64-v3" : "x86-64-v2");
}

}  // namespace granary
