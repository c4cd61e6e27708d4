// These are the messages between the tuner and `granary-measure`. The tuner asks for a comparison,
// which times a candidate against the baseline: the schedule that the rules choose. The two run
// alternately and only their ratio within a sample is used, which cancels other load on the
// machine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/weights/tensor_layout.h"
#include "ir/dtype.h"
#include "support/error.h"

namespace granary {

// Describes how a model calls a kernel, for one set of values of the kernel's variables.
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
  double calls = 1;  // The number of calls in one run of the model.

  bool operator==(const KernelUse&) const = default;
};

// Describes all uses of a kernel, and the conditions under which to measure it.
struct Workload {
  std::vector<KernelUse> uses;
  // The bytes of weights that the model reads before it reads the same ones again. This reuse
  // distance decides which cache holds the kernel's weights.
  int64_t cycle_bytes = 0;
  int threads = 1;
  bool is_on_gpu = false;
  double tolerance = 0;  // For Compare, between the candidate's output and the rule's.

  bool operator==(const Workload&) const = default;
};

// One variant of a kernel, linked into a harness so that it runs under the runtime that ships.
//
// A harness is a model without weights whose plan is one call of the kernel. It has an input of
// bytes for each parameter, and one output for the result. More inputs, of the shape [0, size],
// pass the result's bytes and each of the kernel's variables. In one shape, their product could
// exceed the limit on a tensor's elements.
struct CompiledVariant {
  std::string library;  // The bytes of the harness's shared library.
  std::vector<Panels> panels;

  bool operator==(const CompiledVariant&) const = default;
};

// The model name of every harness.
inline constexpr std::string_view kHarnessName = "kernel";

// A comparison takes at least `samples` samples, and goes on for `seconds` unless it reaches a cap
// on their number first.
struct ComparisonLength {
  int64_t samples;
  double seconds;
};

struct Comparison {
  Workload workload;
  CompiledVariant rule;
  CompiledVariant candidate;
  ComparisonLength length;
};

// One timing of each variant, in seconds. It sums the uses, each weighted by its number of calls.
struct TimingSample {
  double rule;
  double candidate;
};

struct ComparisonResult {
  std::vector<TimingSample> samples;

  // These return medians over the samples. A speed is the rule's time divided by the candidate's.
  double RuleSeconds() const;
  double Speed() const;
  // Returns a lower confidence bound, which exceeds the true speed in about one comparison in a
  // thousand. It is 0 if there are too few samples.
  double SpeedLowerBound() const;
};

// Instead of a comparison, a request may be one of these. The answer is that processor's name.
inline constexpr std::string_view kNameCpu = "cpu";
inline constexpr std::string_view kNameGpu = "gpu";

std::string Encode(const Comparison& comparison);
std::string Encode(const ComparisonResult& result);
Result<Comparison> DecodeComparison(std::string_view bytes);
Result<ComparisonResult> DecodeComparisonResult(std::string_view bytes);

}  // namespace granary
