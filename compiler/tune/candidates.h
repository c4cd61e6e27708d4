#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/tune/workloads.h"
#include "executor/executor.h"
#include "scheduler/scheduler.h"

namespace granary {

// Makes variants of a kernel ready to race.
struct ContestantBuilder {
  Scheduler& scheduler;  // Each variant is the very task that a build with its record would run.
  Executor& linker;      // Nobody wants a harness twice, so no cache sees one.
  std::string build_id;

  // A variant's failure is only its own. Nothing is still compiling when it returns.
  Result<std::vector<Result<Contestant>>> Build(const TunableKernel& kernel,
                                                std::span<const Variant> variants) const;
};

}  // namespace granary
