// Everything that a run writes besides its outputs, and the walk through the plan that uses it.
#pragma once

#include "runtime/arguments.h"
#include "runtime/memory.h"
#include "runtime/model.h"

struct GranaryContext {
  const granary::runtime::ModelTable* table;  // First in every version: it tells whose this is.
  granary::runtime::Mapping memory;           // Holds this struct and all that it writes to.
  const GranaryModel* model;
  GranaryPool* pool;  // May be null.
  granary::runtime::Arguments arguments;
  void** buffers;  // Of the current call.
  char* arena;
  char* scratch;
  char* thread_scratch;  // One piece for each thread of the pool.
  size_t thread_scratch_stride;
  bool is_running;
};

namespace granary::runtime {

// To destroy the context, unmap its memory.
GranaryStatus CreateContext(const GranaryModel& model, GranaryPool* pool, GranaryContext** result,
                            GranaryError* error);

// Stops after the first kernel that faults.
GranaryStatus RunCalls(const GranaryContext& context, List<Call> calls, GranaryError* error);

}  // namespace granary::runtime
