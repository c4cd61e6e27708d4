#include "tools/granary/daemon.h"

#include <fcntl.h>

#include <csignal>
#include <utility>

#include "support/file.h"
#include "tools/granary/task_runner.h"

namespace granary {

Result<HeldTaskProgram> HoldTaskProgram() {
  const TaskProgram installed = InstalledTaskProgram();
  Descriptor file(open(installed.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Fail("cannot open {}: {}", installed.path.string(), LastSystemError());
  const std::filesystem::path held = Format("/proc/self/fd/{}", *file);
  if (SizedDigest::Of(GRANARY_TRY(MapFile(held)).view) != installed.digest)
    return Fail("{} is of another build than this program", installed.path.string());
  return HeldTaskProgram{std::move(file), {held, installed.digest}};
}

std::jthread StopOnSignal(const std::stop_source& source) {
  // A line for a log that nobody reads any more must not end the process.
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return std::jthread([signals, source](const std::stop_token& done) {
    const timespec interval{.tv_nsec = 100'000'000};
    while (!done.stop_requested()) {
      if (source.stop_requested()) {
        pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
        nanosleep(&interval, nullptr);
      } else if (sigtimedwait(&signals, nullptr, &interval) > 0) {
        source.request_stop();
      }
    }
  });
}

}  // namespace granary
