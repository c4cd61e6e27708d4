// LLVM's back ends, set up in one way for everything that Granary emits. It reads nothing of the
// host. A machine serves one thread at a time. A module that LLVM rejects is our bug.
#pragma once

#include <memory>
#include <string>

#include "compiler/target/target.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace granary {

// Optimises, and makes position-independent code with a section for each function and variable.
std::unique_ptr<llvm::TargetMachine> MakeTargetMachine(const Target& target);

// Gives a module the machine's triple and data layout, which it needs before any pass runs.
void AdoptTarget(llvm::Module& module, const llvm::TargetMachine& machine);

// These verify the module and run the back end alone, which changes the module: emit it once.
std::string EmitObject(llvm::Module& module, llvm::TargetMachine& machine);
std::string EmitAssembly(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace granary
