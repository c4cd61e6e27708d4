// `granary bazel`: what the Bazel rules run, once or as a persistent worker.
#pragma once

#include <string>
#include <vector>

#include "tools/granary/common/task_runner.h"

namespace granary {

struct BazelOptions {
  std::string parameter_file;  // "@FILE", with one argument of `compile` on each line.
  bool is_worker = false;
  TaskOptions tasks;                  // Only checked here.
  std::vector<std::string> settings;  // As the command line gave those.
};

// A worker has the store and the farm of its settings. A single run is hermetic: it has neither.
// Both refuse external data that is not among the action's inputs.
Status RunBazel(const BazelOptions& options);

}  // namespace granary
