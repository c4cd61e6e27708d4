// A context holds everything that a run writes besides the caller's outputs. It serves one run at a
// time, and any number of contexts may share a model.
#pragma once

#include "runtime/gpu_context.h"
#include "runtime/kept_state.h"
#include "runtime/memory.h"
#include "runtime/model.h"

namespace granary::runtime {

// The states of a context. One that is cancelled is still in use.
enum : uint8_t { kContextIdle, kContextInUse, kContextCancelled };

// The bytes that one input or output occupies.
struct AddressRange {
  uintptr_t begin;
  uintptr_t end;
  const char* name;
  bool is_output;
};

}  // namespace granary::runtime

struct GranaryContext {
  // This comes first in every version, so that a library can recognize another's handle.
  const granary::runtime::ModelTable* table;
  granary::runtime::Mapping memory;  // Holds this struct and every part of static size.
  const GranaryModel* model;
  GranaryPool* pool;  // May be null.
  char** inputs;      // The address of each one's first element.
  char** outputs;
  granary::runtime::AddressRange* address_ranges;  // One for each port, for CheckOverlaps.
  int64_t* registers;
  void** buffers;  // These two are the arguments of the current kernel.
  int64_t* variables;
  char* arena;
  granary::runtime::MemoryBlock* blocks;
  granary::runtime::MemoryBlock* kept_outputs;  // The outputs of run_in_context.
  granary::runtime::KeptState kept_state;
  GranaryPort* output_ports;  // What the caller is told about the outputs.
  int64_t* output_extents;    // Their shapes, one after another.
  granary::runtime::MemoryBlock scratch;
  granary::runtime::MemoryBlock thread_scratch;  // One piece for each thread of the pool.
  size_t thread_scratch_stride;
  GranaryTensor* extern_tensors;      // The arguments of the current extern call.
  granary::runtime::GpuContext* gpu;  // Null on a CPU.
  int64_t fetched;                    // The last scalar that came from the GPU.
  GranaryProfiler* profiler;          // May be null.
  void* profiler_user;
  int (*progress_handler)(void* user);  // May be null.
  void* progress_user;
  uint64_t seed;
  uint64_t draws;  // The number of kDraw steps since the seed was set.
  int state;       // Atomic.
};

namespace granary::runtime {

// The model and the pool, which may be null, must outlive the context.
GranaryStatus CreateContext(const GranaryModel& model, GranaryPool* pool, GranaryContext** result,
                            GranaryError* error);
void DestroyContext(GranaryContext* context);

}  // namespace granary::runtime
