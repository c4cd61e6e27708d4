// Groups clients' calls into builds by their request metadata, and adds each to the store's build
// log once it has been quiet for a while. Thread-safe.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "cache/build_log.h"
#include "remote/blob.h"
#include "remote/server/activity.h"

namespace granary {

struct Caller {
  std::string tool;
  std::string invocation;
  std::string model;  // For Bazel, a target's label.
  std::string target;
  bool only_inspects = false;

  // From a serialised RequestMetadata, which may be empty or malformed.
  static Caller Of(std::string_view metadata);
  auto operator<=>(const Caller&) const = default;
};

class ClientLog {
 public:
  enum class Event : uint8_t { kHit, kMiss, kQueued, kExecuted, kUploaded };

  explicit ClientLog(StoreOptions store);
  ~ClientLog();

  void Note(const Caller& caller, Event event, const SizedDigest& action,
            const reapi::ActionResult& result = {});

  CountsByCaller Counts() const;
  // As ReadLog, for the newest part of the log, and then visits the builds that are still under
  // way.
  Result<size_t> Read(const std::function<void(const BuildRecord&)>& visit) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct OpenBuild {
    BuildRecord record;
    std::map<Digest, size_t> positions;  // In `record.tasks`.
    Clock::time_point last_call;
    std::set<Digest> awaited;  // Missed, and neither executed nor uploaded yet.
  };

  // These three need `mutex_`.
  void Count(const Caller& caller, Event event, const TaskRecord& task);
  void Record(const Caller& caller, Event event, const TaskRecord& task);
  std::vector<BuildRecord> TakeEnded(bool takes_all);

  void WriteEnded(bool takes_all);

  StoreOptions store_;
  mutable std::mutex writing_;  // So that Read sees each build once. Taken before `mutex_`.
  mutable std::mutex mutex_;
  std::map<Caller, OpenBuild> open_;
  size_t open_tasks_ = 0;
  CountsByCaller counts_;
  std::jthread writer_;
};

}  // namespace granary
