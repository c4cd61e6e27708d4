// Turns a plan and its kernels into a header and two libraries, with no system linker, compiler or
// sysroot. The same input gives the same bytes. Call it from one thread at a time.
#pragma once

#include "compiler/link/link_io.h"
#include "support/error.h"

namespace granary {

// Fails on a bad name, on a plan that does not pass Verify or does not match its kernels and
// target, and on a kernel that imports a symbol that compiler/link/imports.txt does not list.
Result<LinkedModel> Link(const LinkInput& input);

}  // namespace granary
