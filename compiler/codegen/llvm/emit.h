// Sets up and runs LLVM's back ends, in the same way for everything that Granary emits. Nothing
// here depends on the host. A TargetMachine may be used by one thread at a time.
#pragma once

#include <memory>
#include <string>

#include "compiler/target/target.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace granary {

// Returns a machine that optimises, and that emits position-independent code with a section for
// each function and variable.
std::unique_ptr<llvm::TargetMachine> MakeTargetMachine(const Target& target);

// Gives a module the machine's triple and data layout, which it needs before any pass runs.
void AdoptTarget(llvm::Module& module, const llvm::TargetMachine& machine);

// These run only the back end, and return an object file or assembly text. The back end changes the
// module, so emit each module once. An invalid module is a bug in Granary, and ends the process.
std::string EmitObject(llvm::Module& module, llvm::TargetMachine& machine);
std::string EmitAssembly(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace granary
