// Files that are embedded in the task program when Granary is built, so that linking a model needs
// no toolchain or sysroot on the user's machine.
#pragma once

#include <array>
#include <string_view>

#include "compiler/target/target.h"

namespace granary {

struct SystemFiles {
  std::string_view runtime_object;  // All of runtime/, as one relocatable file.
  // Stand-ins for glibc's libraries, which define only the symbols in imports.txt.
  std::array<std::string_view, 4> library_stubs;
};

SystemFiles SystemFilesFor(Architecture architecture);

// Returns the text of runtime/c_interface.h.
std::string_view CInterfaceText();

}  // namespace granary
