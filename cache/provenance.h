// Where a result came from.
#pragma once

#include <cstdint>
#include <string>

namespace granary {

// A job counts as compiled exactly when its last stage ran in the call that returned it.
enum class Source : uint8_t { kLocalHit, kRemoteHit, kCompiledLocally, kCompiledRemotely };

constexpr bool IsHit(Source source) {
  return source == Source::kLocalHit || source == Source::kRemoteHit;
}

// A task that ran on this machine as one stage of a job.
struct StageRun {
  std::string stage;
  double seconds = 0;

  bool operator==(const StageRun&) const = default;
};

}  // namespace granary
