#include "compiler/tune/measure/runner.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>

namespace granary {
namespace {

bool AnswersWithin(const TaskProcess& process, Seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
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

Result<ComparisonResult> Runner::Run(const Comparison& comparison, Seconds timeout) {
  return Ask(Encode(comparison), timeout).and_then(DecodeComparisonResult);
}

Result<std::string> Runner::ProcessorName(bool is_gpu) {
  constexpr Seconds kTimeToOpenGpu{60};
  std::string name = GRANARY_TRY(Ask(is_gpu ? kNameGpu : kNameCpu, kTimeToOpenGpu));
  std::erase_if(name, [](unsigned char byte) { return byte == '"' || byte < ' '; });
  return name;
}

Result<std::string> Runner::Ask(std::string_view request, Seconds timeout) {
  GRANARY_TRY(Start());
  // A failed candidate may have corrupted the process, so it is reused only after a success.
  std::unique_ptr<TaskProcess> process = std::move(process_);
  GRANARY_TRY(process->StartTask(request));
  if (!AnswersWithin(*process, timeout))
    return Fail("it did not end within {:.1f} s", timeout.count());
  TaskOutput output = GRANARY_TRY(process->FinishTask());
  process_ = std::move(process);
  return std::move(output.bytes);
}

}  // namespace granary
