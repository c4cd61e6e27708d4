// Turns a plan and its kernels into a header and two libraries, with no system linker, compiler or
// sysroot. The same input gives the same bytes. Call it from one thread at a time.
#pragma once

#include "compiler/link/link_io.h"
#include "support/error.h"

namespace granary {

// Fails on a bad name, a plan that points outside its memory or kernels, or a kernel that imports
// what compiler/link/imports.txt does not list.
Result<LinkedModel> Link(const LinkInput& input);

}  // namespace granary
