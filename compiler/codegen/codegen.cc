#include "compiler/codegen/codegen.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <algorithm>

#include "compiler/codegen/common/libdevice.h"
#include "compiler/codegen/cpu/kernel_emitter.h"
#include "compiler/codegen/gpu/launch_emitter.h"
#include "compiler/codegen/llvm/emit.h"

namespace granary {
namespace {

void RunCleanUpPasses(llvm::Module& module, const llvm::TargetMachine& machine,
                      const Target& target) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  if (target.IsGpu()) passes.add(llvm::createAlwaysInlinerLegacyPass(/*InsertLifetime=*/false));
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  // InstCombine removes the casts around 32-bit indices, and redundant packing of registers.
  if (target.IsGpu()) passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.run(module);
}

void KeepFirstError(const llvm::DiagnosticInfo* diagnostic, void* kept) {
  auto& error = *static_cast<std::string*>(kept);
  if (diagnostic->getSeverity() != llvm::DS_Error || !error.empty()) return;
  llvm::raw_string_ostream stream(error);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

// Adds the kernel's functions to `module`. The result describes the kernel but holds no code yet.
Result<KernelObject> Emit(const LoopKernel& kernel, const Target& target, const std::string& symbol,
                          llvm::Module& module) {
  if (target.IsGpu()) {
    KernelObject object = GRANARY_TRY(EmitLaunches(kernel, target, symbol, module));
    LinkLibdevice(module);
    return object;
  }
  if (std::ranges::any_of(kernel.body, HoldsLaunch)) return Fail("{} has no blocks", target.name);
  const ScratchSizes scratch = EmitKernel(kernel, target, symbol, module);
  return KernelObject{symbol, scratch.global, scratch.thread};
}

// Builds and optimises the kernel's module, and returns finish(module, machine, object), where
// `object` is Emit's result. Fails if any step reports an error to the LLVM context.
template <typename Output>
Result<Output> Generate(const LoopKernel& kernel, const Target& target, const std::string& symbol,
                        auto finish) {
  const std::unique_ptr<llvm::TargetMachine> machine = MakeTargetMachine(target);
  std::string error;
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(KeepFirstError, &error);
  llvm::Module module("kernel", context);
  AdoptTarget(module, *machine);
  KernelObject object = GRANARY_TRY(Emit(kernel, target, symbol, module));
  if (error.empty()) {
    RunCleanUpPasses(module, *machine, target);
    Output output = finish(module, *machine, std::move(object));
    if (error.empty()) return output;
  }
  return Fail("cannot generate code: {}", error);
}

}  // namespace

Result<KernelObject> GenerateObject(const LoopKernel& kernel, const Target& target,
                                    const std::string& symbol) {
  return Generate<KernelObject>(kernel, target, symbol,
                                [&](auto& module, auto& machine, KernelObject object) {
                                  if (target.IsGpu()) {
                                    object.ptx = EmitAssembly(module, machine);
                                  } else {
                                    object.object = EmitObject(module, machine);
                                  }
                                  return object;
                                });
}

Result<std::string> GenerateListing(const LoopKernel& kernel, const Target& target,
                                    Listing listing) {
  return Generate<std::string>(kernel, target, "kernel",
                               [&](auto& module, auto& machine, const KernelObject& /*object*/) {
                                 if (listing == Listing::kAssembly)
                                   return EmitAssembly(module, machine);
                                 std::string text;
                                 llvm::raw_string_ostream(text) << module;
                                 return text;
                               });
}

}  // namespace granary
