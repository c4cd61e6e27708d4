// The GPU's part of a context: device memory, a stream, and its queue of launches. Every method but
// Create and Destroy must be called inside OnGpu, and work is asynchronous until Finish.
#pragma once

#include <stdint.h>

#include "runtime/gpu_model.h"
#include "runtime/launch_queue.h"
#include "runtime/memory.h"

namespace granary::runtime {

struct GpuContext {
  using Handle = CudaDriver::Handle;

  static GranaryStatus Create(const GpuModel& model, const ModelTable& table, GpuContext** result,
                              GranaryError* error);
  void Destroy();

  // Enqueues a launch from the table.
  GranaryStatus Launch(size_t launch, int64_t blocks, List<void*> buffers, List<int64_t> variables,
                       GranaryError* error);
  // Either side may be host memory, which the host must then not touch until Finish.
  GranaryStatus Copy(char* into, const char* from, size_t bytes, GranaryError* error);
  // Writes a 64-bit scalar in device memory.
  GranaryStatus Set(char* into, uint64_t value, GranaryError* error);
  // Sets the first bytes of a block to zero.
  GranaryStatus Clear(const MemoryBlock& block, int64_t bytes, GranaryError* error);
  // Like Reserve in memory.h, for a block in device memory.
  GranaryStatus Reserve(MemoryBlock& block, int64_t bytes, Contents contents, const char* user,
                        GranaryError* error);
  // Waits for the stream, and reports the first kernel that faulted.
  GranaryStatus Finish(GranaryError* error);

  Mapping memory;  // Holds this struct and its arrays.
  const GpuModel* model;
  const ModelTable* table;
  Handle stream;
  Handle own_stream;  // The default for `stream`, which set_stream replaces.
  char* arena;        // The staging blocks of static size follow it in one allocation.
  char* nothing;      // What an empty block points to.
  MemoryBlock* blocks;
  // One for each input, and then for each output, for a tensor that kernels cannot use in place.
  MemoryBlock* staging;
  LaunchQueue queue;
  GranaryFault* faults;  // One for each launch, in host memory that the GPU can write.
  bool is_busy;          // Whether work has been enqueued since the last Finish.

 private:
  GranaryStatus Acquire(GranaryError* error);
  // Puts the queued launches on the stream, and then the work that `call` asks the driver for.
  GranaryStatus Enqueue(const char* what, GranaryError* error, auto call);
  size_t PortCount() const { return table->inputs.size + table->outputs.size; }
};

}  // namespace granary::runtime
