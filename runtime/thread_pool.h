// A thread pool for the parallel loops of kernels. Any number of threads may use one pool at once.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/c_interface.h"
#include "runtime/kernel_abi.h"

namespace granary::runtime {

struct ParallelLoop {
  GranaryFrame* frame;
  GranaryLoopBody* body;
  int64_t count;         // At least 1.
  char* thread_scratch;  // The caller's; each worker's lies one stride further on.
  size_t thread_scratch_stride;
};

// `threads` counts the calling thread, and 0 means one for each usable CPU. The caller frees the
// pool with its `destroy`.
GranaryStatus CreatePool(int threads, GranaryPool** result, GranaryError* error);

}  // namespace granary::runtime

// Libraries with different versions of the runtime can share a pool. They use it only through this
// struct and ParallelLoop, so neither layout may ever change. The rest is private to its creator.
struct GranaryPool {
  size_t threads;  // Includes the calling thread.
  void (*run)(GranaryPool* pool, const granary::runtime::ParallelLoop& loop);
  void (*destroy)(GranaryPool* pool);
};

namespace granary::runtime {

inline size_t ThreadsOf(const GranaryPool* pool) { return pool == nullptr ? 1 : pool->threads; }

}  // namespace granary::runtime
