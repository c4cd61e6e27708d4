// What the tuner asks of `granary-measure`: to time a candidate beside the rule's schedule. Taking
// turns cancels whatever else slows the machine, so only the ratio within a lap is used.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "support/error.h"

namespace granary {

// How a model calls a kernel, for one set of values of its variables.
struct KernelUse {
  struct Argument {
    DType dtype;
    std::vector<int64_t> shape;
    bool is_weight = false;

    int64_t Bytes() const;
    bool operator==(const Argument&) const = default;
  };

  std::vector<int64_t> variables;
  std::vector<Argument> parameters;
  Argument result;
  double calls = 1;  // In one run of the model.

  bool operator==(const KernelUse&) const = default;
};

struct Workload {
  std::vector<KernelUse> uses;
  // Of the weights that the model reads before it comes back to the same ones.
  int64_t cycle_bytes = 0;
  int threads = 1;
  bool is_on_gpu = false;
  double tolerance = 0;  // As for Compare.

  bool operator==(const Workload&) const = default;
};

struct Contestant {
  std::string library;  // Of its harness.
  std::vector<int64_t> panel_widths;

  bool operator==(const Contestant&) const = default;
};

// The name of that library's model.
inline constexpr std::string_view kHarnessName = "kernel";

// A race goes on until it has taken both.
struct RaceLength {
  int64_t laps;
  double seconds;
};

struct Race {
  Workload workload;
  Contestant rule;
  Contestant candidate;
  RaceLength length;
};

// The seconds that all uses take, each as often as the model calls it.
struct Lap {
  double rule;
  double candidate;
};

struct RaceResult {
  std::vector<Lap> laps;
  std::string processor;

  // The medians. A speed is the rule's time over the candidate's.
  double RuleSeconds() const;
  double Speed() const;
  // Chance would put the true speed below this about once in a thousand races.
  double LeastSpeed() const;
};

std::string Encode(const Race& race);
std::string Encode(const RaceResult& result);
Result<Race> DecodeRace(std::string_view bytes);
Result<RaceResult> DecodeRaceResult(std::string_view bytes);

}  // namespace granary
