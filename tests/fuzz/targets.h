// The fuzz targets: one function for each format that Granary parses. A target may be given any
// bytes, and stops the process only if it finds a bug.
#pragma once

#include <array>
#include <map>
#include <string_view>

#include "compiler/task/request.h"

namespace granary {

// An input of the target "request" may name its stage by an index into this list. Saved findings
// do, so new stages go at the end.
inline constexpr std::array kFuzzedStages{TaskStage::kLower,        TaskStage::kSchedule,
                                          TaskStage::kCodegen,      TaskStage::kListLlvm,
                                          TaskStage::kListAssembly, TaskStage::kLink};

// Returns whether the bytes were accepted.
using FuzzTarget = bool (*)(std::string_view bytes);

const std::map<std::string_view, FuzzTarget>& FuzzTargets();

}  // namespace granary
