// The GPU's part of a context: device memory, a stream, and CUDA graphs. Every method but Create
// and Destroy must be called inside OnGpu, and work is asynchronous until Finish.
#pragma once

#include <stdint.h>

#include "runtime/gpu_model.h"
#include "runtime/memory.h"

namespace granary::runtime {

struct GpuContext {
  using Handle = CudaDriver::Handle;

  // `ports` has one of these for each input, and then for each output.
  struct Port {
    MemoryBlock staging;  // Holds a caller's tensor that kernels cannot use in place.
    char* address;        // Where kernels found the tensor in the last run.
  };

  struct Graph {
    Handle executable;
    uint64_t generation;  // The context's generation when the graph was recorded.
  };

  static GranaryStatus Create(const GpuModel& model, const ModelTable& table, GpuContext** result,
                              GranaryError* error);
  void Destroy();

  // Enqueues a launch from the table. The caller must have filled in the first `parameter_count`
  // entries of `parameters`; this adds the address of the launch's fault word.
  GranaryStatus Launch(size_t launch, int64_t blocks, size_t parameter_count, GranaryError* error);
  // Either side may be host memory, which the host must then not touch until Finish.
  GranaryStatus Copy(char* into, const char* from, size_t bytes, GranaryError* error);
  // Writes a 64-bit scalar in device memory.
  GranaryStatus Set(char* into, uint64_t value, GranaryError* error);
  // Like Reserve in memory.h, for a block in device memory.
  GranaryStatus Reserve(MemoryBlock& block, int64_t bytes, Contents contents, const char* user,
                        GranaryError* error);
  // Waits for the stream, and reports the first kernel that faulted.
  GranaryStatus Finish(GranaryError* error);

  // Launches graph `number`, after recording it from `enqueue` if it is missing or stale. The work
  // that `enqueue` issues may depend only on the ports' addresses. In two cases this calls
  // `enqueue` directly instead: while those addresses change from run to run, when recording again
  // would cost more than it saves; and when recording fails, as it does if another thread
  // synchronizes the device meanwhile.
  GranaryStatus Replay(size_t number, GranaryError* error, auto enqueue) {
    Graph& graph = graphs[number];
    if (graph.executable == nullptr || graph.generation != generation) {
      if (graph.executable != nullptr && have_ports_moved) return enqueue();
      const Handle running = stream;
      const bool is_recorded = StartRecording() && FinishRecording(graph, enqueue());
      stream = running;
      if (!is_recorded) return enqueue();
    }
    return CheckEnqueued(model->driver.launch_graph(graph.executable, stream), "launch a graph",
                         error);
  }

  Mapping memory;  // Holds this struct and its arrays.
  const GpuModel* model;
  const ModelTable* table;
  Handle stream;
  Handle own_stream;        // The default for `stream`, which set_stream replaces.
  Handle recording_stream;  // Separate, so that recording never disturbs the caller's streams.
  char* arena;              // The staging blocks of static size follow it in one allocation.
  MemoryBlock* blocks;
  Port* ports;
  Graph* graphs;
  uint64_t generation;    // Changes whenever a port's address does.
  bool have_ports_moved;  // Whether an address differs from the previous run's.
  void** parameters;
  GranaryFault* faults;  // One for each launch, in host memory that the GPU can write.
  bool is_busy;          // Whether work has been enqueued since the last Finish.

 private:
  GranaryStatus Acquire(GranaryError* error);
  GranaryStatus CheckEnqueued(CudaDriver::Result result, const char* what, GranaryError* error);
  bool StartRecording();
  bool FinishRecording(Graph& graph, GranaryStatus recorded);
  size_t PortCount() const { return table->inputs.size + table->outputs.size; }
};

}  // namespace granary::runtime
