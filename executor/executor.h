// An Executor runs tasks, on this machine or another. A task is a pure function from request bytes
// to result bytes, so where it runs, and beside what, changes nothing.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

struct TaskOutput {
  std::string bytes;
  double seconds = 0;       // The time in the task itself, without queueing or transfer.
  bool was_cached = false;  // The executor answered from its own cache, and ran nothing.
};

class Executor {
 public:
  enum class Next { kContinue, kStop };

  // Receives the output of `requests[index]`, or why it failed or crashed.
  using OnDone = std::function<Next(size_t index, Result<TaskOutput> output)>;

  virtual ~Executor() = default;

  // Starts the requests in order, several at a time, and calls `on_done` on the calling thread as
  // each ends. After kStop no more are started, but those under way are still finished and
  // reported.
  virtual void Run(std::span<const std::string_view> requests, const OnDone& on_done) = 0;
};

}  // namespace granary
