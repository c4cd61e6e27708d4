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
  const size_t staging = layout.Add((table.inputs.size + table.outputs.size) * sizeof(MemoryBlock));
  const size_t queue = layout.Add(LaunchQueue::BytesFor(table));
  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  auto* context = reinterpret_cast<GpuContext*>(start);
  context->memory = memory;
  context->model = &model;
  context->table = &table;
  context->blocks = reinterpret_cast<MemoryBlock*>(start + blocks);
  context->staging = reinterpret_cast<MemoryBlock*>(start + staging);
  context->queue = LaunchQueue(model, start + queue);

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

  const size_t fault_bytes = (table->gpu.launches.size + 1) * sizeof(GranaryFault);
  void* pinned = nullptr;
  GRANARY_RETURN_FAILURE(
      driver.Check(driver.allocate_host(&pinned, fault_bytes, CudaDriver::kMappedHostMemory),
                   "allocate pinned memory", error));
  faults = static_cast<GranaryFault*>(memset(pinned, 0, fault_bytes));

  AllocationLayout whole = {table->gpu.arena_bytes};
  for (size_t i = 0; i < PortCount(); ++i) whole.Add(PortBytes(*table, i));
  const size_t last_part = whole.Add(kPartAlignment);
  GRANARY_RETURN_FAILURE(driver.Allocate(whole.size, "a context", &arena, error));
  AllocationLayout parts = {table->gpu.arena_bytes};
  for (size_t i = 0; i < PortCount(); ++i) {
    const size_t bytes = PortBytes(*table, i);
    staging[i] = {{}, arena + parts.Add(bytes), static_cast<int64_t>(bytes)};
  }
  nothing = arena + last_part;
  for (size_t i = 0; i < table->gpu.block_count; ++i) blocks[i].start = nothing;
  return GRANARY_OK;
}

void GpuContext::Destroy() {
  const CudaDriver& driver = model->driver;
  const auto release = [](auto* handle, auto function) {
    if (handle != nullptr) function(handle);
  };
  OnGpu(*model, nullptr, [&] {
    queue.Destroy();
    for (size_t i = 0; i < table->gpu.block_count; ++i)
      release(blocks[i].mapping.start, driver.free);
    for (size_t i = 0; i < PortCount(); ++i) release(staging[i].mapping.start, driver.free);
    release(arena, driver.free);
    release(faults, driver.free_host);
    release(own_stream, driver.destroy_stream);
    return GRANARY_OK;
  });
  Unmap(memory);
}

GranaryStatus GpuContext::Enqueue(const char* what, GranaryError* error, auto call) {
  is_busy = true;
  GRANARY_RETURN_FAILURE(queue.Flush(stream, error));
  return model->driver.Check(call(), what, error);
}

GranaryStatus GpuContext::Launch(size_t launch, int64_t blocks, List<void*> buffers,
                                 List<int64_t> variables, GranaryError* error) {
  if (blocks <= 0) return GRANARY_OK;
  if (blocks > INT32_MAX) {
    return Report(error, GRANARY_BAD_SHAPE, "%.300s needs %ld blocks, and a GPU takes at most %d",
                  table->gpu.launches[launch].origin, blocks, INT32_MAX);
  }
  is_busy = true;
  return queue.Push(launch, blocks, buffers, variables, &faults[launch], error);
}

GranaryStatus GpuContext::Copy(char* into, const char* from, size_t bytes, GranaryError* error) {
  if (bytes == 0) return GRANARY_OK;
  return Enqueue("copy a tensor", error,
                 [&] { return model->driver.copy(into, from, bytes, stream); });
}

GranaryStatus GpuContext::Set(char* into, uint64_t value, GranaryError* error) {
  for (size_t word = 0; word < 2; ++word) {
    const auto bits = static_cast<unsigned>(value >> (32 * word));
    GRANARY_RETURN_FAILURE(Enqueue("write a scalar", error, [&] {
      return model->driver.set_words(into + (4 * word), bits, 1, stream);
    }));
  }
  return GRANARY_OK;
}

// A block's capacity is a whole number of words.
GranaryStatus GpuContext::Clear(const MemoryBlock& block, int64_t bytes, GranaryError* error) {
  if (bytes == 0) return GRANARY_OK;
  return Enqueue("clear a tensor", error, [&] {
    return model->driver.set_words(block.start, 0, RoundUp(bytes, 4) / 4, stream);
  });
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
  GranaryStatus status = queue.Flush(stream, error);
  const CudaDriver::Result waited = model->driver.synchronize(stream);
  if (status == GRANARY_OK) status = model->driver.Check(waited, "finish a run", error);
  for (size_t i = 0; i < table->gpu.launches.size; ++i) {
    if (faults[i].kind == GranaryFault::kNone) continue;
    if (status == GRANARY_OK) status = ReportFault(faults[i], table->gpu.launches[i].origin, error);
    faults[i] = {};
  }
  return status;
}

}  // namespace granary::runtime
