// The part of assembling that only a GPU needs: its code, its launches, its scratch and its graphs.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "compiler/link/link_io.h"
#include "compiler/link/runtime_plan.h"

namespace granary {

class GpuAssembler {
 public:
  // Both must outlive it.
  GpuAssembler(const LinkInput& input, RuntimePlan& assembly);

  // The scratch of all kernels. If its size is static it never moves, so that graphs can use it.
  runtime::Location ScratchFor(const KernelObject& kernel);
  // Returns the index of a step that runs one of the kernel's launches.
  size_t AddLaunch(const KernelObject& kernel, size_t launch, const std::string& origin);

  // Puts each run of steps that are the same in every run of the model into one kReplay.
  void GroupReplays(RuntimePlan::Steps& steps);

 private:
  const Plan& plan_;
  RuntimePlan& assembly_;
  runtime::GpuTable& scalars_;
  std::map<std::string, size_t> first_functions_;  // By the kernel's symbol.
};

}  // namespace granary
