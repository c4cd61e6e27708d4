// NVIDIA's mathematical functions for GPUs, as bitcode that is embedded when Granary is built.
#pragma once

#include <string_view>

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// Comes before the name that a function has in libm.
inline constexpr std::string_view kLibdevicePrefix = "__nv_";

// Defines those that the module calls, marked to be inlined.
void LinkLibdevice(llvm::Module& module);

}  // namespace granary
