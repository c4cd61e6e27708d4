#include "compiler/codegen/codegen.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include "compiler/codegen/kernel_emitter.h"
#include "compiler/llvm/emit.h"

namespace granary {
namespace {

void Tidy(llvm::Module& module, const llvm::TargetMachine& machine) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.run(module);
}

// Calls finish(module, machine, scratch sizes) on the kernel's tidied module.
template <typename Output>
Result<Output> Generate(const LoopKernel& kernel, const Target& target, const std::string& symbol,
                        auto finish) {
  const std::unique_ptr<llvm::TargetMachine> machine = MakeTargetMachine(target);
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  AdoptTarget(module, *machine);
  const ScratchSizes scratch = EmitKernel(kernel, target, symbol, module);
  Tidy(module, *machine);
  return finish(module, *machine, scratch);
}

}  // namespace

Result<KernelObject> GenerateObject(const LoopKernel& kernel, const Target& target,
                                    const std::string& symbol) {
  return Generate<KernelObject>(
      kernel, target, symbol, [&](auto& module, auto& machine, const ScratchSizes& scratch) {
        return KernelObject{symbol, scratch.shared, scratch.thread, EmitObject(module, machine)};
      });
}

Result<std::string> GenerateListing(const LoopKernel& kernel, const Target& target,
                                    Listing listing) {
  return Generate<std::string>(kernel, target, "kernel",
                               [&](auto& module, auto& machine, const ScratchSizes& /*scratch*/) {
                                 if (listing == Listing::kAssembly)
                                   return EmitAssembly(module, machine);
                                 std::string text;
                                 llvm::raw_string_ostream(text) << module;
                                 return text;
                               });
}

}  // namespace granary
