#include "compiler/driver/jobs.h"

#include <utility>

namespace granary {
namespace {

// Compile time follows the amount of code, and the unrolled tiles of an anchor are most of that.
double EstimateCost(const Function& kernel) {
  double cost = 0;
  for (const Node& node : kernel.nodes) {
    const OpClass op_class = ClassOf(node.op);
    cost += op_class == OpClass::kContraction ? 20 : op_class == OpClass::kReduction ? 10 : 1;
  }
  return cost;
}

Job KernelJob(const ModelSource& source, const PlannedKernel& kernel,
              const std::vector<TaskStage>& stages) {
  const Request whole{stages, kernel.encoding, std::string(source.target.name),
                      Print(kernel.variant), source.build_id};
  Job job{.request = Encode(whole),
          .label = Format("the kernel for {}", kernel.origin),
          .cost = EstimateCost(kernel.function)};
  for (const TaskStage stage : stages) {
    job.stages.emplace_back([whole, stage](std::string_view previous) {
      return Encode(whole.ForStage(stage, stage == whole.stages.front() ? whole.input : previous));
    });
  }
  return job;
}

}  // namespace

std::vector<Job> KernelJobs(const ModelSource& source, const std::vector<PlannedKernel>& kernels,
                            const std::vector<TaskStage>& stages) {
  std::vector<Job> jobs;
  jobs.reserve(kernels.size());
  for (const PlannedKernel& kernel : kernels) jobs.push_back(KernelJob(source, kernel, stages));
  return jobs;
}

Job LinkJob(const LinkInput& input, const std::string& build_id) {
  const Request request{.stages = {TaskStage::kLink}, .input = Encode(input), .build_id = build_id};
  return {.request = Encode(request), .label = "linking"};
}

}  // namespace granary
