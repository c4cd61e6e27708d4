// libdevice is NVIDIA's libm for GPUs. Its bitcode is embedded when Granary is built.
#pragma once

#include <string_view>

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// A function's name in libdevice is this prefix followed by its name in libm.
inline constexpr std::string_view kLibdevicePrefix = "__nv_";

// Links the libdevice functions that `module` calls into it, and marks them to be always inlined.
void LinkLibdevice(llvm::Module& module);

}  // namespace granary
