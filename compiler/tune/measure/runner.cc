#include "compiler/tune/measure/runner.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>

namespace granary {
namespace {

bool AnswersWithin(const TaskProcess& process, Seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  pollfd answer{.fd = process.Channel(), .events = POLLIN};
  while (true) {
    const Seconds left = deadline - std::chrono::steady_clock::now();
    const int ready = poll(&answer, 1, static_cast<int>(std::clamp(left.count(), 0.0, 1e6) * 1000));
    if (ready >= 0) return ready > 0;
    GRANARY_CHECK(errno == EINTR);
  }
}

}  // namespace

Status Runner::Start() {
  if (process_ && process_->IsAlive()) return {};
  // The environment says where a GPU's driver is, and which GPU to take.
  process_ = GRANARY_TRY(TaskProcess::Spawn(program_, {}, ChildProcess::Environment::kInherited));
  return {};
}

Result<RaceResult> Runner::Run(const Race& race, Seconds patience) {
  GRANARY_TRY(Start());
  // A candidate that failed may have spoilt the process, so only a success keeps it.
  std::unique_ptr<TaskProcess> process = std::move(process_);
  GRANARY_TRY(process->StartTask(Encode(race)));
  if (!AnswersWithin(*process, patience))
    return Fail("it did not end within {:.1f} s", patience.count());
  const TaskOutput output = GRANARY_TRY(process->FinishTask());
  process_ = std::move(process);
  return DecodeRaceResult(output.bytes);
}

}  // namespace granary
