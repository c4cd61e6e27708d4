// Runs the parallel loops of kernels. Any number of threads may use one pool at once.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/c_interface.h"
#include "runtime/kernel_abi.h"

namespace granary::runtime {

struct Loop {
  GranaryFrame* frame;
  GranaryLoopBody* body;
  int64_t count;         // At least 1.
  char* thread_scratch;  // The caller's; each worker's lies one stride further on.
  size_t thread_scratch_stride;
};

GranaryStatus CreatePool(int threads, GranaryPool** result, GranaryError* error);

}  // namespace granary::runtime

// A pool passes between libraries that each have their own copy of the runtime, perhaps of another
// version. They see only this, which like Loop must never change; the rest is its creator's.
struct GranaryPool {
  size_t threads;  // With the caller.
  void (*run)(GranaryPool* pool, const granary::runtime::Loop& loop);
  void (*destroy)(GranaryPool* pool);
};

namespace granary::runtime {

inline size_t ThreadsOf(const GranaryPool* pool) { return pool == nullptr ? 1 : pool->threads; }

}  // namespace granary::runtime
