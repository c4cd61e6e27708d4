// Runs races in a process of their own, so that a candidate which crashes or hangs costs one race.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <utility>

#include "compiler/tune/measure/comparison.h"
#include "executor/task_process.h"

namespace granary {

using Seconds = std::chrono::duration<double>;

class Runner {
 public:
  explicit Runner(std::filesystem::path program) : program_(std::move(program)) {}

  // Starts the program, unless it is running.
  Status Start();
  // Fails if the candidate's output is wrong, or it crashes, or the race outlasts `patience`.
  Result<RaceResult> Run(const Race& race, Seconds patience);

 private:
  std::filesystem::path program_;
  std::unique_ptr<TaskProcess> process_;
};

}  // namespace granary
