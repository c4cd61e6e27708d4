#include "tools/granary/commands/worker_command.h"

#include "tools/granary/common/console.h"
#include "tools/granary/common/daemon.h"

namespace granary {

Status RunWorker(const WorkerOptions& options) {
  const std::stop_source drain;
  const std::jthread signals = StopOnSignal(drain);
  const PinnedTaskProgram pinned = GRANARY_TRY(PinTaskProgram(options.ptxas));
  const WorkerHost host{
      .program = pinned.program,
      .make_executor = [&] { return pinned.program.MakePool(1); },
      .on_joined = [&] { std::ignore = PrintResult(Format("Joined {}\n", options.url)); },
      .warn = PrintWarning};
  const std::stop_callback on_drain(drain.get_token(),
                                    [] { std::ignore = PrintResult("Draining\n"); });
  return Work(options, host, drain.get_token());
}

}  // namespace granary
