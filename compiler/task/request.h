// The request that `granary` sends to `granary-task`. A task's key is the digest of its encoded
// request, so nothing can influence a task without changing its key.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary {

// Each stage turns one text or byte string into another.
enum class TaskStage : uint8_t {
  kLower,         // From a kernel's canonical encoding to tensor expressions.
  kSchedule,      // From tensor expressions to loops.
  kCodegen,       // From loops to a KernelObject.
  kListLlvm,      // From loops to LLVM IR, for people to read.
  kListAssembly,  // From loops to assembly, for people to read.
  kLink,          // From a LinkInput to a LinkedModel.
  // From a round of tuning to its timings. It is the one stage that is not pure, so it is never
  // cached, and only a measuring worker runs it.
  kMeasure,
};

std::string_view Name(TaskStage stage);

// The stages that take a kernel to its machine code.
inline constexpr std::array kKernelStages{TaskStage::kLower, TaskStage::kSchedule,
                                          TaskStage::kCodegen};

// A build id is the digest of the task program, in hexadecimal. For a GPU, ptxas is part of the
// build, and its digest follows a plus sign.
std::string WithPtxas(std::string_view build_id, std::string_view ptxas_digest);
std::string_view WithoutPtxas(std::string_view build_id);

struct Request {
  std::vector<TaskStage> stages;  // Each takes the result of the one before it.
  std::string input;
  std::string target;
  std::string variant;
  std::string build_id;

  // Returns the request for one stage alone. The fields that the stage does not read are cleared,
  // so that more requests share a key.
  Request ForStage(TaskStage stage, std::string_view stage_input) const;
};

std::string Encode(const Request& request);
Result<Request> DecodeRequest(std::string_view bytes);

}  // namespace granary
