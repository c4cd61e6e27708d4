// A *round* compiles some candidates of one kernel, times each against the rule's schedule, and
// measures the best again to confirm it. It is what the tuner asks of this machine or of a farm.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/tune/measure/runner.h"
#include "compiler/tune/workloads.h"

namespace granary {

using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

// A smaller speedup is not worth a record, and may be due only to the code's placement in memory.
inline constexpr double kMinSpeedup = 1.01;
// A worker refuses a round with more.
inline constexpr size_t kMaxRoundCandidates = 64;

struct Round {
  TunableKernel kernel;
  std::vector<Variant> candidates;  // Without any, the round only times the rule's schedule.
  // All speeds are relative to the rule. A candidate near the best is measured for longer, and one
  // that beats the record is confirmed.
  double best_speed = 1;
  double recorded_speed = 1;
  Seconds limit{};  // No measurement starts unless it is expected to end within this time.
};

struct RoundResult {
  // If this is not empty, the round was lost, and says nothing about the kernel.
  std::string problem;
  bool is_noisy = false;    // Whether that is because the rule's schedule differed from itself.
  double rule_seconds = 0;  // For all calls of the kernel.
  // For as many of the candidates as there was time for: the speed, or why it was dropped.
  std::vector<Result<double>> speeds;
  std::optional<size_t> winner;  // The candidate that was confirmed to beat the record.
  Seconds length{};              // Without any wait for a worker.
  std::string worker;            // Tells the workers of a farm apart.
};

class Measurer {
 public:
  virtual ~Measurer() = default;

  // Returns how many rounds are worth running at once. If that is 1, they all run on one thread.
  virtual size_t Width() const = 0;
  // Returns the length below which too much of a round goes to starting it.
  virtual Seconds ShortestRound() const { return {}; }
  // Fails only if tuning cannot go on. A stop ends it early.
  virtual Result<RoundResult> Run(const Round& round, const std::stop_token& stop) = 0;
};

// A round travels as a task's request, which names the processor that it is for. It holds the
// kernel and its variants as text, and no machine code.
std::string Encode(const Round& round, std::string_view processor);
// Returns whether the request is a round's, and not that of a task which `granary-task` runs.
bool IsRound(std::string_view request);
// A worker trusts nothing here, so the arguments' sizes are derived again from the kernel. Fails if
// the round is malformed, or is for another processor.
Result<Round> DecodeRound(std::string_view request, std::string_view processor);

std::string Encode(const RoundResult& result);
// Fails unless it is a plausible answer to `round`.
Result<RoundResult> DecodeRoundResult(std::string_view bytes, const Round& round);

}  // namespace granary
