#include "tools/granary/commands/worker_command.h"

#include "compiler/tune/farm_measurer.h"
#include "tools/granary/commands/measuring.h"
#include "tools/granary/common/console.h"
#include "tools/granary/common/daemon.h"

namespace granary {

Status RunWorker(const WorkerOptions& options) {
  const std::stop_source drain;
  const std::jthread signals = StopOnSignal(drain);
  const PinnedTaskProgram pinned = GRANARY_TRY(PinTaskProgram(options.ptxas));
  WorkerHost host{
      .program = pinned.program,
      .make_executor = [&] { return pinned.program.MakePool(1); },
      .on_joined = [&] { std::ignore = PrintResult(Format("Joined {}\n", options.url)); },
      .warn = PrintWarning};
  WorkerOptions offer = options;
  if (!options.measures.empty()) {
    const MeasuringHost measuring =
        GRANARY_TRY(MeasuringHost::Start(options.measures, pinned.program, options.jobs));
    GRANARY_TRY(PrintResult(Format("Measuring '{}'\n", measuring.processor)));
    offer.jobs = 1;
    offer.platform[std::string(kProcessorProperty)] = measuring.processor;
    host.make_executor = measuring.make_executor;
  }
  const std::stop_callback on_drain(drain.get_token(),
                                    [] { std::ignore = PrintResult("Draining\n"); });
  return Work(offer, host, drain.get_token());
}

}  // namespace granary
