// What a build did when. Thread-safe.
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
    std::string track;  // Who did it.
    std::string name;
    Clock::time_point start;
    Clock::time_point end;
  };

  // Until this is called it keeps nothing. It must come before any other thread's call.
  void Enable() { is_enabled_ = true; }

  // The span ends now.
  void Add(std::string_view track, std::string_view name, Clock::duration length) {
    if (!is_enabled_) return;
    const Clock::time_point end = Clock::now();
    const std::lock_guard lock(mutex_);
    spans_.push_back({std::string(track), std::string(name), end - length, end});
  }

  // Returns what `work` does.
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
