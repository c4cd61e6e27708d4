#include "runtime/context.h"

#include "runtime/report.h"
#include "runtime/thread_pool.h"

namespace granary::runtime {

GranaryStatus CreateContext(const GranaryModel& model, GranaryPool* pool, GranaryContext** result,
                            GranaryError* error) {
  const ModelTable& table = *model.table;
  const size_t stride = RoundUp(table.thread_scratch_bytes, kPageBytes);
  const size_t thread_scratch_bytes = stride * ThreadsOf(pool);
  size_t output_axes = 0;
  for (const Port& output : table.outputs) output_axes += output.extents.size;

  AllocationLayout layout;
  layout.Add(sizeof(GranaryContext));
  const size_t inputs = layout.Add(table.inputs.size * sizeof(void*));
  const size_t outputs = layout.Add(table.outputs.size * sizeof(void*));
  const size_t address_ranges =
      layout.Add((table.inputs.size + table.outputs.size) * sizeof(AddressRange));
  const size_t registers = layout.Add(table.registers.size * sizeof(int64_t));
  const size_t buffers = layout.Add(table.argument_count * sizeof(void*));
  const size_t variables = layout.Add(table.variable_count * sizeof(int64_t));
  const size_t blocks = layout.Add(table.block_count * sizeof(MemoryBlock));
  const size_t kept_outputs = layout.Add(table.outputs.size * sizeof(MemoryBlock));
  const size_t kept_state = layout.Add(KeptState::BytesFor(table.state));
  const size_t output_ports = layout.Add(table.outputs.size * sizeof(GranaryPort));
  const size_t output_extents = layout.Add(output_axes * sizeof(int64_t));
  const size_t extern_tensors = layout.Add(table.argument_count * sizeof(GranaryTensor));
  const size_t nothing = layout.Add(kPartAlignment);
  const size_t arena = layout.Add(table.arena_bytes, kPageBytes);
  const size_t scratch = layout.Add(table.scratch_bytes, kPageBytes);
  const size_t thread_scratch = layout.Add(thread_scratch_bytes, kPageBytes);

  Mapping memory = {};
  char* start = nullptr;
  GRANARY_RETURN_FAILURE(Allocate(layout, &memory, &start, error));
  auto* context = reinterpret_cast<GranaryContext*>(start);
  *context = {
      .table = &table,
      .memory = memory,
      .model = &model,
      .pool = pool,
      .inputs = reinterpret_cast<char**>(start + inputs),
      .outputs = reinterpret_cast<char**>(start + outputs),
      .address_ranges = reinterpret_cast<AddressRange*>(start + address_ranges),
      .registers = reinterpret_cast<int64_t*>(start + registers),
      .buffers = reinterpret_cast<void**>(start + buffers),
      .variables = reinterpret_cast<int64_t*>(start + variables),
      .arena = start + arena,
      .blocks = reinterpret_cast<MemoryBlock*>(start + blocks),
      .kept_outputs = reinterpret_cast<MemoryBlock*>(start + kept_outputs),
      .kept_state = KeptState(table.state, start + kept_state, start + nothing),
      .output_ports = reinterpret_cast<GranaryPort*>(start + output_ports),
      .output_extents = reinterpret_cast<int64_t*>(start + output_extents),
      .scratch = {{}, start + scratch, static_cast<int64_t>(table.scratch_bytes)},
      .thread_scratch = {{}, start + thread_scratch, static_cast<int64_t>(thread_scratch_bytes)},
      .thread_scratch_stride = stride,
      .extern_tensors = reinterpret_cast<GranaryTensor*>(start + extern_tensors),
      .gpu = nullptr,
      .fetched = 0,
      .profiler = nullptr,
      .profiler_user = nullptr,
      .progress_handler = nullptr,
      .progress_user = nullptr,
      .seed = 0,
      .draws = 0,
      .state = kContextIdle};
  for (size_t i = 0; i < table.registers.size; ++i) context->registers[i] = table.registers[i];
  // Even an empty tensor gets an address that can be read.
  for (size_t i = 0; i < table.block_count; ++i) context->blocks[i].start = start + nothing;
  for (size_t i = 0; i < table.outputs.size; ++i) context->kept_outputs[i].start = start + nothing;

  const GranaryStatus status = model.gpu == nullptr
                                   ? GRANARY_OK
                                   : GpuContext::Create(*model.gpu, table, &context->gpu, error);
  if (status == GRANARY_OK) {
    if (context->gpu != nullptr) context->kept_state.UseGpu(*context->gpu);
    *result = context;
  } else {
    DestroyContext(context);
  }
  return status;
}

void DestroyContext(GranaryContext* context) {
  const ModelTable& table = *context->table;
  context->kept_state.Destroy();
  if (context->gpu != nullptr) context->gpu->Destroy();
  for (size_t i = 0; i < table.block_count; ++i) Unmap(context->blocks[i].mapping);
  for (size_t i = 0; i < table.outputs.size; ++i) Unmap(context->kept_outputs[i].mapping);
  Unmap(context->scratch.mapping);
  Unmap(context->thread_scratch.mapping);
  Unmap(context->memory);
}

}  // namespace granary::runtime
