// What `granary` asks of `granary-task`. The encoded request is also what is hashed into the key,
// so nothing can reach a task without reaching its key.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary {

enum class TaskStage : uint8_t {
  kLower,     // A kernel's canonical encoding, to tensor expressions.
  kSchedule,  // Tensor expressions, to loops.
  kCodegen,   // Loops, to a KernelObject.
  kListLlvm,  // Loops, to text for a person, as is the next.
  kListAssembly,
  kLink,  // A LinkInput, to a LinkedModel.
};

std::string_view Name(TaskStage stage);

// From a kernel to its code.
inline constexpr std::array kKernelStages{TaskStage::kLower, TaskStage::kSchedule,
                                          TaskStage::kCodegen};

// A build id is the digest of the task program, in hexadecimal. For a GPU, ptxas is part of the
// build, and its digest follows a plus sign.
std::string WithPtxas(std::string_view build_id, std::string_view ptxas_digest);
std::string_view WithoutPtxas(std::string_view build_id);

struct Request {
  std::vector<TaskStage> stages;  // Each takes what the one before it made.
  std::string input;
  std::string target;
  std::string variant;
  std::string build_id;

  // One stage alone, without the fields that it does not read, so that more requests are equal.
  Request ForStage(TaskStage stage, std::string_view stage_input) const;
};

std::string Encode(const Request& request);
Result<Request> DecodeRequest(std::string_view bytes);

}  // namespace granary
