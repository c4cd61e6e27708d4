// Compiles the variants of a kernel that the search proposes, and links each into a library that
// `granary-measure` can time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/tune/workloads.h"

namespace granary {

class Executor;
class Scheduler;

struct CandidateBuilder {
  // Compiles each variant with the same task as a build with its record, which is then a cache hit.
  Scheduler& scheduler;
  // Links the harnesses. It bypasses the caches, because no harness is needed twice.
  Executor& linker;
  std::string build_id;

  // Returns a library or an error for each variant, in order. The call as a whole fails only if the
  // scheduler does. No task is still running when it returns, so none disturbs a measurement.
  Result<std::vector<Result<CompiledVariant>>> Build(const TunableKernel& kernel,
                                                     std::span<const Variant> variants) const;
};

}  // namespace granary
