// What the scheduler is asked for, and what it answers.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace granary {

// Builds one stage's request from the result of the stage before. The first gets an empty view.
using Stage = std::function<std::string(std::string_view previous_result)>;

struct Job {
  std::string request;  // The whole task. Its key is the SHA-256 of these bytes.
  std::string label;    // Names the job in an error.
  double cost = 0;      // In any unit: the costliest starts first.

  // Another way to the same result, taken on this machine after a miss: each stage is a task with a
  // key of its own, so that jobs share the stages they have in common. If there are none, `request`
  // itself runs.
  std::vector<Stage> stages;
};

// A job counts as compiled exactly when its last stage ran in the call that returned it.
enum class Source : uint8_t { kLocalHit, kRemoteHit, kCompiledLocally, kCompiledRemotely };

struct Outcome {
  std::string result;
  Source source = Source::kLocalHit;
  double seconds = 0;  // That all its stages took, whenever they ran.
};

}  // namespace granary
