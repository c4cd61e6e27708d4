// Runs comparisons in a separate process, so that a candidate which crashes or hangs fails only its
// own comparison.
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

  // Starts the program, unless it is already running.
  Status Start();
  // Runs one comparison, and restarts the program first if necessary. Fails if the candidate
  // crashes or gives a wrong output, or if no answer comes within `timeout`.
  Result<ComparisonResult> Run(const Comparison& comparison, Seconds timeout);

  // Returns the name of this machine's CPU, or of its GPU, as records hold it.
  Result<std::string> ProcessorName(bool is_gpu);

 private:
  Result<std::string> Ask(std::string_view request, Seconds timeout);

  std::filesystem::path program_;
  std::unique_ptr<TaskProcess> process_;
};

}  // namespace granary
