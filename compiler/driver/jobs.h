// Puts the compiler's work in the form that the scheduler takes.
#pragma once

#include <span>
#include <vector>

#include "compiler/driver/source.h"
#include "compiler/link/link_io.h"
#include "compiler/plan/plan_model.h"
#include "compiler/task/request.h"
#include "scheduler/scheduler.h"

namespace granary {

// Takes a kernel through its stages one by one, on this machine. `origin` names its nodes.
Job KernelJob(const Request& whole, std::string_view origin);

// Takes a kernel through `stages`, in one of its variants.
Job KernelJob(const PlannedKernel& kernel, const Variant& variant, const std::string& build_id,
              std::span<const TaskStage> stages = kKernelStages);

// For each kernel, a job that takes it through `stages`.
std::vector<Job> KernelJobs(const ModelSource& source, const std::vector<PlannedKernel>& kernels,
                            std::span<const TaskStage> stages);

Job LinkJob(const LinkInput& input, const std::string& build_id);

}  // namespace granary
