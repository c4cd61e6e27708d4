// `granary cache audit` compiles logged tasks again, and compares them with what the caches hold.
#pragma once

#include <cstddef>

#include "tools/granary/common/task_runner.h"

namespace granary {

struct AuditOptions {
  std::filesystem::path ptxas;
  TaskOptions tasks;
  size_t sample = 100;
  bool repairs = false;
};

// Fails if any cached result differs, even if `repairs` has replaced it.
Status RunAudit(const AuditOptions& options);

}  // namespace granary
