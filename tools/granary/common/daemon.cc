#include "tools/granary/common/daemon.h"

#include <fcntl.h>

#include <csignal>
#include <utility>

#include "tools/granary/common/programs.h"

namespace granary {
namespace {

// Gives `program` the path of a descriptor, which other processes can follow too.
Result<Descriptor> Pin(ProgramFile& program) {
  Descriptor file(open(program.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Fail("cannot open {}: {}", program.path.string(), LastSystemError());
  std::error_code no_proc;
  program.path = std::filesystem::canonical("/proc/self/fd", no_proc) / std::to_string(*file);
  GRANARY_TRY(program.Check());
  return file;
}

}  // namespace

Result<PinnedTaskProgram> PinTaskProgram(const std::filesystem::path& ptxas) {
  PinnedTaskProgram pinned{.program = GRANARY_TRY(FindPrograms(ptxas, PtxasUse::kIfFound))};
  pinned.files.push_back(GRANARY_TRY(Pin(pinned.program)));
  if (pinned.program.ptxas) pinned.files.push_back(GRANARY_TRY(Pin(*pinned.program.ptxas)));
  return pinned;
}

std::jthread StopOnSignal(const std::stop_source& source) {
  // Writing to a log whose reader has gone must not end the process.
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
