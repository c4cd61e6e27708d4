// Checks a caller's tensors against a model's ports, so that kernels can trust their buffers.
#pragma once

#include <stdint.h>

#include "runtime/model_table.h"

namespace granary::runtime {

// The memory of one argument.
struct Span {
  uintptr_t begin;
  uintptr_t end;
  const GranaryPort* port;
  bool is_output;
};

struct Arguments {
  char** inputs;  // The address of each one's first element.
  char** outputs;
  Span* spans;  // Room for every input and output, to look for overlaps in.
};

// Fills the arrays of `arguments`. A message names the input or output at fault.
GranaryStatus BindArguments(const ModelTable& table, List<GranaryTensor> inputs,
                            List<GranaryTensor> outputs, const Arguments& arguments,
                            GranaryError* error);

}  // namespace granary::runtime
