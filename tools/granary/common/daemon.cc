#include "tools/granary/common/daemon.h"

#include <fcntl.h>

#include <csignal>
#include <utility>

#include "tools/granary/common/programs.h"

namespace granary {
namespace {

constexpr timespec kPollInterval{.tv_nsec = 100'000'000};

Result<Descriptor> Pin(ProgramFile& program) {
  Descriptor file = GRANARY_TRY(PinFile(program.path));
  GRANARY_TRY(program.Check());
  return file;
}

}  // namespace

Result<Descriptor> PinFile(std::filesystem::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Fail("cannot open {}: {}", path.string(), LastSystemError());
  std::error_code no_proc;
  path = std::filesystem::canonical("/proc/self/fd", no_proc) / std::to_string(*file);
  return file;
}

Result<PinnedTaskProgram> PinTaskProgram(const std::filesystem::path& ptxas) {
  PinnedTaskProgram pinned{.program = GRANARY_TRY(FindPrograms(ptxas, PtxasUse::kIfFound))};
  pinned.files.push_back(GRANARY_TRY(Pin(pinned.program)));
  if (pinned.program.ptxas) pinned.files.push_back(GRANARY_TRY(Pin(*pinned.program.ptxas)));
  return pinned;
}

HangupSignal::HangupSignal() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

bool HangupSignal::Await(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    if (sigtimedwait(&signals_, nullptr, &kPollInterval) > 0) return true;
  }
  return false;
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
    while (!done.stop_requested()) {
      if (source.stop_requested()) {
        pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
        nanosleep(&kPollInterval, nullptr);
      } else if (sigtimedwait(&signals, nullptr, &kPollInterval) > 0) {
        source.request_stop();
      }
    }
  });
}

}  // namespace granary
