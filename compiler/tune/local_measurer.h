// Runs rounds on this machine, one at a time. Nothing compiles while a candidate is timed.
#pragma once

#include <utility>

#include "compiler/tune/candidates.h"
#include "compiler/tune/round.h"

namespace granary {

class LocalMeasurer final : public Measurer {
 public:
  // A comparison counts as hung after `grace_period` plus a large multiple of its expected length.
  LocalMeasurer(CandidateBuilder builder, Runner& runner, Seconds grace_period = Seconds(10))
      : builder_(std::move(builder)), runner_(runner), grace_period_(grace_period) {}

  size_t Width() const override { return 1; }
  // Fails only if the runner cannot start, or a required farm cannot compile.
  Result<RoundResult> Run(const Round& round, const std::stop_token& stop) override;

 private:
  CandidateBuilder builder_;
  Runner& runner_;
  Seconds grace_period_;
};

}  // namespace granary
