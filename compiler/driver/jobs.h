// Turns kernels and links into jobs for the scheduler.
#pragma once

#include <span>
#include <vector>

#include "compiler/driver/source.h"
#include "compiler/link/link_io.h"
#include "compiler/plan/plan_model.h"
#include "compiler/task/request.h"
#include "scheduler/scheduler.h"

namespace granary {

// Returns the job for a kernel's request. It also lists the stages as separate requests, so that a
// local build can cache each one. `origin` names the kernel's nodes in messages.
Job KernelJob(const Request& whole, std::string_view origin);

// Returns a job that takes the given variant of a kernel through `stages`.
Job KernelJob(const PlannedKernel& kernel, const Variant& variant, const std::string& build_id,
              std::span<const TaskStage> stages = kKernelStages);

// Returns such a job for each kernel, in the variant that the planner chose.
std::vector<Job> KernelJobs(const ModelSource& source, const std::vector<PlannedKernel>& kernels,
                            std::span<const TaskStage> stages);

Job LinkJob(const LinkInput& input, const std::string& build_id);

}  // namespace granary
