// Holds what `serve` and `worker` need because they run for months: surviving an upgrade,
// reloading, and stopping cleanly.
#pragma once

#include <csignal>
#include <stop_token>
#include <thread>
#include <vector>

#include "remote/task_program.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

// Opens the file, and replaces `path` with that of the descriptor, which other processes can follow
// too.
Result<Descriptor> PinFile(std::filesystem::path& path);

// The installed task program and any ptxas, held open, so that tasks still run after an upgrade has
// put other files in their place.
struct PinnedTaskProgram {
  std::vector<Descriptor> files;
  TaskProgram program;  // Its paths are valid for as long as `files` are open.
};

// Opens the programs, and fails unless they match their digests. `ptxas` is as for FindPrograms.
Result<PinnedTaskProgram> PinTaskProgram(const std::filesystem::path& ptxas);

// Keeps SIGHUP from ending the process, and holds it for Await. Make it before starting any other
// thread, StopOnSignal's included.
class HangupSignal {
 public:
  HangupSignal();

  // Waits for a SIGHUP and returns true, or returns false soon after a stop is requested.
  bool Await(const std::stop_token& stop) const;

 private:
  sigset_t signals_{};
};

// Turns the first SIGTERM or SIGINT into a request to stop; a second ends the process at once. Call
// it before starting any other thread. Threads and task processes inherit its signal mask, so a
// signal to the whole process group spares the tasks.
std::jthread StopOnSignal(const std::stop_source& source);

}  // namespace granary
