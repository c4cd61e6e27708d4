// Runs a cost model in a separate program, which exchanges lines of JSON with the tuner. The
// protocol is public, and docs/tuning.md describes it.
#pragma once

#include <chrono>
#include <filesystem>
#include <iosfwd>
#include <memory>

#include "compiler/tune/cost/cost_model.h"

namespace granary {

// Starts `program` and returns a thread-safe proxy for its model. A call on the proxy fails if the
// program exits, is silent for `timeout`, or gives an unexpected answer.
Result<std::unique_ptr<CostModel>> StartPlugIn(
    const std::filesystem::path& program, std::chrono::seconds timeout = std::chrono::seconds(60));

// Implements the plug-in's side of the protocol for `model`. Returns when `requests` ends.
void ServeCostModel(CostModel& model, std::istream& requests, std::ostream& answers);

}  // namespace granary
