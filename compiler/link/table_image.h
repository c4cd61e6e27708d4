// Lays out a plan as the runtime's ModelTable, with everything that it points to.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <variant>

#include "compiler/link/link_io.h"
#include "support/error.h"

namespace granary {

struct TableImage {
  std::string bytes;  // The table comes first. Pointers are null here.
  // What the pointer at each offset points to: another offset, or a kernel's symbol.
  std::map<size_t, std::variant<size_t, std::string>> pointers;
};

// The runtime trusts its table, so this refuses a plan that points outside its memory or kernels,
// and memory past 2^48 bytes.
Result<TableImage> MakeTableImage(const LinkInput& input);

}  // namespace granary
