// Everything that a run writes besides the caller's outputs.
#pragma once

#include "runtime/block.h"
#include "runtime/gpu_context.h"
#include "runtime/memory.h"
#include "runtime/model.h"

namespace granary::runtime {

// The states of a context. One that is cancelled is still in use.
enum : uint8_t { kContextIdle, kContextInUse, kContextCancelled };

// The memory of one argument.
struct Span {
  uintptr_t begin;
  uintptr_t end;
  const char* name;
  bool is_output;
};

}  // namespace granary::runtime

struct GranaryContext {
  const granary::runtime::ModelTable* table;  // First in every version: it tells whose this is.
  granary::runtime::Mapping memory;           // Holds this struct and all of static size.
  const GranaryModel* model;
  GranaryPool* pool;  // May be null.
  char** inputs;      // The address of each one's first element.
  char** outputs;
  granary::runtime::Span* spans;  // One for each input and output, to look for overlaps in.
  int64_t* registers;
  void** buffers;  // Of the current call, like the variables.
  int64_t* variables;
  char* arena;
  granary::runtime::Block* blocks;
  granary::runtime::Block* kept_outputs;  // For runs that leave their outputs here.
  GranaryPort* output_ports;              // What the caller is told about the outputs.
  int64_t* output_extents;                // Their shapes, one after another.
  granary::runtime::Block scratch;
  granary::runtime::Block thread_scratch;  // One piece for each thread of the pool.
  size_t thread_scratch_stride;
  GranaryTensor* extern_tensors;      // The arguments of the current extern call.
  granary::runtime::GpuContext* gpu;  // Null on a CPU.
  int64_t fetched;                    // The last scalar that came from the GPU.
  GranaryProfiler* profiler;          // May be null.
  void* profiler_user;
  int (*progress_handler)(void* user);  // May be null.
  void* progress_user;
  int state;  // Atomic.
};

namespace granary::runtime {

GranaryStatus CreateContext(const GranaryModel& model, GranaryPool* pool, GranaryContext** result,
                            GranaryError* error);
void DestroyContext(GranaryContext* context);

}  // namespace granary::runtime
