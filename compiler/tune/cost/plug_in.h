// A cost model in a program of its own, over JSON lines. docs/tuning.md has the protocol.
#pragma once

#include <chrono>
#include <filesystem>
#include <iosfwd>
#include <memory>

#include "compiler/tune/cost/cost_model.h"

namespace granary {

// A call fails if the program dies, is silent for `patience`, or answers anything unexpected.
Result<std::unique_ptr<CostModel>> StartPlugIn(
    const std::filesystem::path& program, std::chrono::seconds patience = std::chrono::seconds(60));

// The program's side. Returns when the requests end.
void ServeCostModel(CostModel& model, std::istream& requests, std::ostream& answers);

}  // namespace granary
