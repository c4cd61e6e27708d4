// What a context keeps on its model's GPU, and the work that it puts on its stream. All but Create
// and Destroy must be called inside OnGpu.
#pragma once

#include <stdint.h>

#include "runtime/block.h"
#include "runtime/gpu_model.h"

namespace granary::runtime {

struct GpuContext {
  using Handle = CudaDriver::Handle;

  // An input, or after those an output.
  struct Port {
    Block staging;  // For a caller's tensor that kernels cannot use where it is.
    char* address;  // What they used in the last run.
  };

  struct Graph {
    Handle executable;
    uint64_t generation;
  };

  static GranaryStatus Create(const GpuModel& model, const ModelTable& table, GpuContext** result,
                              GranaryError* error);
  void Destroy();

  // `parameters` must point to all but the last, which is the launch's fault.
  GranaryStatus Launch(size_t launch, int64_t blocks, size_t parameter_count, GranaryError* error);
  // Either side may be on the host, which must then leave it alone until Finish.
  GranaryStatus Copy(char* into, const char* from, size_t bytes, GranaryError* error);
  GranaryStatus Set(char* into, int64_t value, GranaryError* error);
  // As its namesake in block.h.
  GranaryStatus Reserve(Block& block, int64_t bytes, Contents contents, const char* user,
                        GranaryError* error);
  // Waits for the stream, and reports the first kernel that faulted.
  GranaryStatus Finish(GranaryError* error);

  // Puts on the stream what `enqueue` would, which must depend only on the ports' addresses. While
  // those change from run to run, recording a graph would cost more than it saves. A recording
  // fails if another thread synchronizes the device meanwhile, which need not fail the run.
  GranaryStatus Replay(size_t number, GranaryError* error, auto enqueue) {
    Graph& graph = graphs[number];
    if (graph.executable == nullptr || graph.generation != generation) {
      if (graph.executable != nullptr && have_ports_moved) return enqueue();
      const Handle running = stream;
      const bool is_recorded = StartRecording() && FinishRecording(graph, enqueue());
      stream = running;
      if (!is_recorded) return enqueue();
    }
    return Enqueued(model->driver.launch_graph(graph.executable, stream), "launch a graph", error);
  }

  Mapping memory;  // Holds this struct and its arrays.
  const GpuModel* model;
  const ModelTable* table;
  Handle stream;
  Handle own_stream;        // The one that it starts with.
  Handle recording_stream;  // Apart, so that recording never disturbs the caller's streams.
  char* arena;              // With the staging of static size after it.
  Block* blocks;
  Port* ports;
  Graph* graphs;
  uint64_t generation;    // Changes whenever a port's address does.
  bool have_ports_moved;  // Since the run before this one.
  void** parameters;
  GranaryFault* faults;  // One for each launch, in host memory that the GPU can write.
  bool is_busy;

 private:
  GranaryStatus Acquire(GranaryError* error);
  GranaryStatus Enqueued(CudaDriver::Result result, const char* what, GranaryError* error);
  bool StartRecording();
  bool FinishRecording(Graph& graph, GranaryStatus recorded);
  size_t PortCount() const { return table->inputs.size + table->outputs.size; }
};

}  // namespace granary::runtime
