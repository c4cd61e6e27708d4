// Groups clients' calls into builds by their request metadata, and adds each build to the store's
// log once it has been idle for a while. It is thread-safe.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "cache/build_log.h"
#include "remote/protocol.h"
#include "remote/server/activity.h"

namespace granary {

// Who made a call, according to its request metadata.
struct Caller {
  std::string tool;
  std::string invocation;
  std::string model;  // For Bazel, a target's label.
  std::string target;
  bool only_inspects = false;

  // Parses a serialised RequestMetadata, which may be empty or malformed.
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
  // Visits the newest part of the log as ReadLog does, and then the builds that are still under
  // way.
  Result<size_t> Read(const std::function<void(const BuildRecord&)>& visit) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct OpenBuild {
    BuildRecord record;
    std::map<Digest, size_t> positions;  // Each action's index in `record.tasks`.
    Clock::time_point last_call;
    std::set<Digest> awaited;  // The actions that missed, and are not yet executed or uploaded.
  };

  // The caller of these three holds `mutex_`.
  void Count(const Caller& caller, Event event, const TaskRecord& task);
  void Record(const Caller& caller, Event event, const TaskRecord& task);
  std::vector<BuildRecord> TakeEnded(bool takes_all);

  void WriteEnded(bool takes_all);

  StoreOptions store_;
  mutable std::mutex write_mutex_;  // Makes Read see each build once. Lock it before `mutex_`.
  mutable std::mutex mutex_;
  std::map<Caller, OpenBuild> open_;
  size_t open_tasks_ = 0;
  CountsByCaller counts_;
  std::jthread writer_;
};

}  // namespace granary
