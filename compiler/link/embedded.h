// Files that were made or read when Granary was built, so that linking needs none at the user's.
#pragma once

#include <array>
#include <string_view>

#include "compiler/target/target.h"

namespace granary {

struct SystemFiles {
  std::string_view runtime_object;
  std::array<std::string_view, 4> library_stubs;
};

SystemFiles SystemFilesFor(Architecture architecture);

// The text of runtime/c_interface.h.
std::string_view CInterfaceText();

}  // namespace granary
