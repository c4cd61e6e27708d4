#include "tools/granary/serve_command.h"

#include <sys/resource.h>

#include <csignal>
#include <latch>

#include "tools/granary/console.h"
#include "tools/granary/daemon.h"

namespace granary {
namespace {

// Each client, job and table file takes descriptors, and the usual 1,024 is only a soft limit.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Status RunServe(const ServerOptions& options) {
  RaiseDescriptorLimit();
  // A warning to a log that nobody reads any more must not end the server.
  std::signal(SIGPIPE, SIG_IGN);
  const std::stop_source stop;
  const std::jthread signals = StopOnSignal(stop);
  const HeldTaskProgram held = GRANARY_TRY(HoldTaskProgram());
  const auto server = GRANARY_TRY(Server::Start(options, held.program, PrintWarning));
  GRANARY_TRY(PrintResult(Format("listening on {}\n", server->Url())));

  std::latch is_stopping(1);
  const std::stop_callback on_stop(stop.get_token(), [&] { is_stopping.count_down(); });
  is_stopping.wait();
  return {};
}

}  // namespace granary
