// A Timeline records what a build did and when, for --trace. It is thread-safe.
#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace granary {

class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  struct Span {
    std::string track;  // Says who did the work, such as "driver", "task" or "farm".
    std::string name;
    Clock::time_point start;
    Clock::time_point end;
  };

  // Starts recording; until then, spans are dropped. Call it before other threads use the timeline.
  void Enable() { is_enabled_ = true; }

  // Adds a span that ends at the time of the call.
  void Add(std::string_view track, std::string_view name, Clock::duration length) {
    if (!is_enabled_) return;
    const Clock::time_point end = Clock::now();
    const std::lock_guard lock(mutex_);
    spans_.push_back({std::string(track), std::string(name), end - length, end});
  }

  // Calls `work`, adds a span for it, and returns its result.
  auto Measure(std::string_view track, std::string_view name, auto work) {
    const Clock::time_point start = Clock::now();
    auto result = work();
    Add(track, name, Clock::now() - start);
    return result;
  }

  std::vector<Span> spans() const {
    const std::lock_guard lock(mutex_);
    return spans_;
  }

 private:
  bool is_enabled_ = false;
  mutable std::mutex mutex_;
  std::vector<Span> spans_;
};

}  // namespace granary
