#include "runtime/gpu_context.h"

#include <string.h>

#include "runtime/report.h"

namespace granary::runtime {
namespace {

// Returns 0 unless the port's shape is static.
size_t PortBytes(const ModelTable& table, size_t port) {
  const size_t inputs = table.inputs.size;
  return (port < inputs ? table.inputs[port] : table.outputs[port - inputs]).description.bytes;
}

}  // namespace

GranaryStatus GpuContext::Create(const GpuModel& model, const ModelTable& table,
                                 GpuContext** result, GranaryError* error) {
  AllocationLayout layout;
  layout.Add(sizeof(GpuContext));
  const size_t blocks = layout.Add(table.gpu.block_count * sizeof(MemoryBlock));
  const size_t ports = layout.Add((table.inputs.size + table.outputs.size) * sizeof(Port));
  const size_t graphs = layout.Add(table.gpu.graph_count * sizeof(Graph));
  const size_t parameters =
      layout.Add((table.argument_count + table.variable_count + 1) * sizeof(void*));
  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  auto* context = reinterpret_cast<GpuContext*>(start);
  context->memory = memory;
  context->model = &model;
  context->table = &table;
  context->blocks = reinterpret_cast<MemoryBlock*>(start + blocks);
  context->ports = reinterpret_cast<Port*>(start + ports);
  context->graphs = reinterpret_cast<Graph*>(start + graphs);
  context->parameters = reinterpret_cast<void**>(start + parameters);

  const GranaryStatus status = OnGpu(model, error, [&] { return context->Acquire(error); });
  if (status == GRANARY_OK) {
    *result = context;
  } else {
    context->Destroy();
  }
  return status;
}

GranaryStatus GpuContext::Acquire(GranaryError* error) {
  const CudaDriver& driver = model->driver;
  GRANARY_RETURN_FAILURE(driver.Check(driver.create_stream(&stream, 0), "create a stream", error));
  own_stream = stream;
  Handle recording = nullptr;
  GRANARY_RETURN_FAILURE(driver.Check(
      driver.create_stream(&recording, CudaDriver::kNonBlockingStream), "create a stream", error));
  recording_stream = recording;

  const size_t fault_bytes = (table->gpu.launches.size + 1) * sizeof(GranaryFault);
  void* pinned = nullptr;
  GRANARY_RETURN_FAILURE(
      driver.Check(driver.allocate_host(&pinned, fault_bytes, CudaDriver::kMappedHostMemory),
                   "allocate pinned memory", error));
  faults = static_cast<GranaryFault*>(memset(pinned, 0, fault_bytes));

  AllocationLayout whole = {table->gpu.arena_bytes};
  for (size_t i = 0; i < PortCount(); ++i) whole.Add(PortBytes(*table, i));
  const size_t nothing = whole.Add(kPartAlignment);  // What an empty block points to.
  GRANARY_RETURN_FAILURE(driver.Allocate(whole.size, "a context", &arena, error));
  AllocationLayout parts = {table->gpu.arena_bytes};
  for (size_t i = 0; i < PortCount(); ++i) {
    const size_t bytes = PortBytes(*table, i);
    ports[i].staging = {{}, arena + parts.Add(bytes), static_cast<int64_t>(bytes)};
  }
  for (size_t i = 0; i < table->gpu.block_count; ++i) blocks[i].start = arena + nothing;
  return GRANARY_OK;
}

void GpuContext::Destroy() {
  const CudaDriver& driver = model->driver;
  const auto release = [](auto* handle, auto function) {
    if (handle != nullptr) function(handle);
  };
  OnGpu(*model, nullptr, [&] {
    for (size_t i = 0; i < table->gpu.graph_count; ++i)
      release(graphs[i].executable, driver.destroy_executable);
    for (size_t i = 0; i < table->gpu.block_count; ++i)
      release(blocks[i].mapping.start, driver.free);
    for (size_t i = 0; i < PortCount(); ++i) release(ports[i].staging.mapping.start, driver.free);
    release(arena, driver.free);
    release(faults, driver.free_host);
    release(recording_stream, driver.destroy_stream);
    release(own_stream, driver.destroy_stream);
    return GRANARY_OK;
  });
  Unmap(memory);
}

GranaryStatus GpuContext::CheckEnqueued(CudaDriver::Result result, const char* what,
                                        GranaryError* error) {
  is_busy = true;
  return model->driver.Check(result, what, error);
}

GranaryStatus GpuContext::Launch(size_t launch, int64_t blocks, size_t parameter_count,
                                 GranaryError* error) {
  const auto [number, origin] = table->gpu.launches[launch];
  if (blocks <= 0) return GRANARY_OK;
  if (blocks > INT32_MAX) {
    return Report(error, GRANARY_BAD_SHAPE, "%.300s needs %ld blocks, and a GPU takes at most %d",
                  origin, blocks, INT32_MAX);
  }
  const GpuFunction& function = table->gpu.functions[number];
  GranaryFault* fault = &faults[launch];
  parameters[parameter_count] = static_cast<void*>(&fault);
  return CheckEnqueued(
      model->driver.launch(model->functions[number], blocks, 1, 1, function.threads, 1, 1,
                           function.shared_bytes, stream, parameters, nullptr),
      "launch a kernel", error);
}

GranaryStatus GpuContext::Copy(char* into, const char* from, size_t bytes, GranaryError* error) {
  if (bytes == 0) return GRANARY_OK;
  return CheckEnqueued(model->driver.copy(into, from, bytes, stream), "copy a tensor", error);
}

GranaryStatus GpuContext::Set(char* into, uint64_t value, GranaryError* error) {
  for (size_t word = 0; word < 2; ++word) {
    const auto bits = static_cast<unsigned>(value >> (32 * word));
    GRANARY_RETURN_FAILURE(CheckEnqueued(
        model->driver.set_words(into + (4 * word), bits, 1, stream), "write a scalar", error));
  }
  return GRANARY_OK;
}

GranaryStatus GpuContext::Reserve(MemoryBlock& block, int64_t bytes, Contents contents,
                                  const char* user, GranaryError* error) {
  if (bytes <= block.capacity) return GRANARY_OK;
  int64_t capacity = 0;
  GRANARY_RETURN_FAILURE(ChooseCapacity(block, bytes, user, &capacity, error));
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(model->driver.Allocate(capacity, user, &start, error));
  const MemoryBlock smaller = block;
  block = {{start, static_cast<size_t>(capacity)}, start, capacity};

  const GranaryStatus copied =
      Copy(start, smaller.start, contents == Contents::kKept ? smaller.capacity : 0, error);
  if (smaller.mapping.start == nullptr) return copied;
  const GranaryStatus finished = Finish(copied == GRANARY_OK ? error : nullptr);
  model->driver.free(smaller.mapping.start);
  return copied == GRANARY_OK ? finished : copied;
}

GranaryStatus GpuContext::Finish(GranaryError* error) {
  if (!is_busy) return GRANARY_OK;
  is_busy = false;
  GranaryStatus status =
      model->driver.Check(model->driver.synchronize(stream), "finish a run", error);
  for (size_t i = 0; i < table->gpu.launches.size; ++i) {
    if (faults[i].kind == GranaryFault::kNone) continue;
    if (status == GRANARY_OK) status = ReportFault(faults[i], table->gpu.launches[i].origin, error);
    faults[i] = {};
  }
  return status;
}

bool GpuContext::StartRecording() {
  stream = recording_stream;
  return model->driver.begin_capture(stream, CudaDriver::kRelaxedCapture) == CudaDriver::kSuccess;
}

bool GpuContext::FinishRecording(Graph& graph, GranaryStatus recorded) {
  const CudaDriver& driver = model->driver;
  Handle description = nullptr;
  if (driver.end_capture(stream, &description) != CudaDriver::kSuccess) return false;
  Handle executable = nullptr;
  const bool is_made = recorded == GRANARY_OK &&
                       driver.instantiate(&executable, description, 0) == CudaDriver::kSuccess;
  driver.destroy_graph(description);
  if (!is_made) return false;
  if (graph.executable != nullptr) driver.destroy_executable(graph.executable);
  graph = {executable, generation};
  return true;
}

}  // namespace granary::runtime
