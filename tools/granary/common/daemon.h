// What `serve` and `worker` need because they run for months.
#pragma once

#include <stop_token>
#include <thread>
#include <vector>

#include "remote/task_program.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

// The installed task program and any ptxas, held open, so that tasks still run after an upgrade has
// put other files in their place.
struct HeldTaskProgram {
  std::vector<Descriptor> files;
  TaskProgram program;  // Its paths are good for as long as `files` are open.
};

// `ptxas` is as for FindPrograms.
Result<HeldTaskProgram> HoldTaskProgram(const std::filesystem::path& ptxas);

// Turns the first SIGTERM or SIGINT into a request to stop; a second ends the process at once. Must
// precede all other threads. They and the task processes inherit its mask, so a signal to the whole
// group spares the tasks.
std::jthread StopOnSignal(const std::stop_source& source);

}  // namespace granary
