// What the scheduler is asked for, and what it answers.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/provenance.h"

namespace granary {

struct JobStage {
  // Builds its request from the result of the stage before. The first gets an empty view.
  std::function<std::string(std::string_view previous_result)> request;
  std::string_view name;
};

struct Job {
  std::string request;  // The whole task. Its key is the SHA-256 of these bytes.
  std::string label;    // Names the job in an error.
  double cost = 0;      // In any unit: the costliest starts first.

  // Another way to the same result, taken on this machine after a miss: each stage is a task with a
  // key of its own, so that jobs share the stages they have in common. If there are none, `request`
  // itself runs.
  std::vector<JobStage> stages;
};

struct Outcome {
  std::string result;
  Source source = Source::kLocalHit;
  double seconds = 0;          // That all its stages took, whenever they ran.
  std::vector<StageRun> runs;  // A stage that jobs shared is among those of only one.
};

}  // namespace granary
