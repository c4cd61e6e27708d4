#include "compiler/task/run_task.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>

#include <utility>

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/gpu/ptxas.h"
#include "compiler/link/link.h"
#include "compiler/lower/lower.h"
#include "compiler/schedule/schedule_loops.h"
#include "compiler/task/request.h"
#include "ir/graph/text.h"
#include "ir/loops/text.h"
#include "ir/tensor/text.h"

namespace granary {
namespace {

Result<std::string> RunLower(const Request& request) {
  return Print(GRANARY_TRY(Lower(GRANARY_TRY(ParseFunction(request.input)))));
}

Result<std::string> RunSchedule(const Request& request) {
  const TensorProgram program = GRANARY_TRY(ParseProgram(request.input));
  const Variant variant = GRANARY_TRY(ParseVariant(request.variant));
  const Target target = GRANARY_TRY(TargetNamed(request.target));
  return Print(GRANARY_TRY(ScheduleLoops(program, variant, target)));
}

// The symbol is named by this stage's key, so two kernels with one name have the same code.
Result<std::string> RunCodegen(const Request& request, const Ptxas& ptxas) {
  const LoopKernel loops = GRANARY_TRY(ParseLoopKernel(request.input));
  const Target target = GRANARY_TRY(TargetNamed(request.target));
  const auto key = llvm::SHA256::hash(llvm::arrayRefFromStringRef(Encode(request)));
  const std::string symbol = "granary_kernel_" + llvm::toHex(key, /*LowerCase=*/true);
  if (target.IsGpu() &&
      (ptxas.digest.empty() || request.build_id != WithPtxas(request.build_id, ptxas.digest)))
    return Fail("this executor does not have the ptxas that the task names");
  KernelObject object = GRANARY_TRY(GenerateObject(loops, target, symbol));
  if (target.IsGpu()) GRANARY_TRY(RunPtxas(ptxas.path, target, object));
  return Encode(object);
}

Result<std::string> RunListing(const Request& request, Listing listing) {
  const LoopKernel loops = GRANARY_TRY(ParseLoopKernel(request.input));
  return GenerateListing(loops, GRANARY_TRY(TargetNamed(request.target)), listing);
}

Result<std::string> RunLink(const Request& request) {
  return Encode(GRANARY_TRY(Link(GRANARY_TRY(DecodeLinkInput(request.input)))));
}

Result<std::string> RunStage(const Request& request, const Ptxas& ptxas) {
  switch (request.stages.front()) {
    case TaskStage::kLower:
      return RunLower(request);
    case TaskStage::kSchedule:
      return RunSchedule(request);
    case TaskStage::kCodegen:
      return RunCodegen(request, ptxas);
    case TaskStage::kListLlvm:
      return RunListing(request, Listing::kLlvm);
    case TaskStage::kListAssembly:
      return RunListing(request, Listing::kAssembly);
    case TaskStage::kLink:
      return RunLink(request);
    case TaskStage::kMeasure:
      return Fail("this executor was not started with --measure");
  }
  std::unreachable();
}

}  // namespace

Result<std::string> RunTask(std::string_view request, const Ptxas& ptxas) {
  const Request whole = GRANARY_TRY(DecodeRequest(request));
  std::string value = whole.input;
  for (const TaskStage stage : whole.stages)
    value = GRANARY_TRY(RunStage(whole.ForStage(stage, value), ptxas));
  return value;
}

}  // namespace granary
