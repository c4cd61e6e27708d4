// Gathers the kernel launches between two other uses of the GPU into a *batch*, and replays a batch
// that recurs as a CUDA graph. The graph's nodes are updated wherever a launch's arguments or grid
// have changed. So a decoder's step is one graph, though its cache grows with every token.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/gpu_model.h"
#include "runtime/memory.h"

namespace granary::runtime {

// Flush and Destroy must be called inside OnGpu.
class LaunchQueue {
 public:
  using Handle = CudaDriver::Handle;

  // Returns the size of the zeroed memory that the constructor needs.
  static size_t BytesFor(const ModelTable& table);
  LaunchQueue(const GpuModel& model, char* memory);
  void Destroy();

  // Appends a launch of the table. Its parameters are the buffers, the variables and `fault`.
  GranaryStatus Push(size_t launch, int64_t blocks, List<void*> buffers, List<int64_t> variables,
                     GranaryFault* fault, GranaryError* error);
  // Puts the batch on the stream, and empties the queue even if that fails.
  GranaryStatus Flush(Handle stream, GranaryError* error);

 private:
  // A launch in a batch. Its parameters follow it, at 8 bytes each.
  struct Entry {
    size_t launch;
    size_t parameter_count;
    Handle node;
    int64_t blocks;

    size_t Bytes() const { return sizeof(Entry) + (parameter_count * sizeof(uint64_t)); }
  };

  struct Batch {
    MemoryBlock entries;
    size_t bytes;

    Entry& At(size_t offset) const { return *reinterpret_cast<Entry*>(entries.start + offset); }
    // Returns a hash of which launches it holds, whatever their arguments.
    uint64_t Signature() const;
  };

  // There is one for the batches that start with each launch.
  struct Graph {
    Handle description;  // An update names its nodes, so it lives as long as the executable.
    Handle executable;
    Batch batch;         // What the executable does now.
    uint64_t last_miss;  // The signature of the last batch, unless the executable ran that.
  };

  // These return whether the graph now does what the pending batch says. If not, the launches go
  // one by one, so a failure here is no error.
  bool Prepare(Graph& graph);
  bool Build(Graph& graph);
  bool Update(Graph& graph);

  bool HasSameLaunches(const Batch& batch) const;
  void Discard(Graph& graph) const;
  GranaryStatus LaunchEach(Handle stream, GranaryError* error);
  // The result is valid until the next call.
  CudaDriver::KernelNode Describe(Entry& entry);

  const GpuModel* model_;
  Graph* graphs_;
  void** parameters_;
  Batch pending_ = {};
};

}  // namespace granary::runtime
