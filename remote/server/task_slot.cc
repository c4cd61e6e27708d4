#include "remote/server/task_slot.h"

#include <poll.h>

namespace granary {
namespace {

constexpr int kAskEveryMs = 50;

}  // namespace

std::optional<Result<TaskOutput>> TaskSlot::Run(std::string_view request,
                                                const std::function<bool()>& should_stop) {
  if (const Status started = Start(request); !started)
    return Result<TaskOutput>(std::unexpected(started.error()));
  for (pollfd channel{.fd = process_->Channel(), .events = POLLIN};
       poll(&channel, 1, kAskEveryMs) <= 0;) {
    if (!should_stop()) continue;
    process_.reset();
    return std::nullopt;
  }
  return process_->FinishTask();
}

Status TaskSlot::Start(std::string_view request) {
  if (!process_ || !process_->IsAlive()) process_ = GRANARY_TRY(program_.Spawn());
  return process_->StartTask(request);
}

}  // namespace granary
