// Lets work stop cleanly when it is told to, by a signal or by a stop token.
#pragma once

#include <chrono>
#include <stop_token>

namespace granary {

// Defers SIGINT, SIGTERM and SIGHUP for the whole process, so that there is time to clean up. When
// the last of these objects is destroyed, on any thread, a signal that arrived is raised again. A
// second signal of the same kind acts at once.
class DeferredInterrupt {
 public:
  DeferredInterrupt();
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();

  // Returns whether a signal has arrived and is waiting to act.
  bool IsPending() const;
};

// Sleeps for `time` and returns true, or returns false as soon as `stop` is requested.
bool SleepUnlessStopped(std::chrono::duration<double> time, const std::stop_token& stop);

}  // namespace granary
