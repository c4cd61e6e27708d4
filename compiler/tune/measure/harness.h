#pragma once

#include "compiler/link/link_io.h"
#include "compiler/tune/measure/comparison.h"

namespace granary {

// A model that is one call of `kernel`, so that it runs under the runtime that ships. It has no
// weights. Each parameter is an input of bytes, and the result is the output. A last input has no
// elements, and the shape [0, the result's bytes, the kernel's variables...].
LinkInput HarnessOf(KernelObject kernel, const KernelUse& use, const Target& target);

}  // namespace granary
