#include "runtime/gpu_run.h"

#include "runtime/arguments.h"
#include "runtime/report.h"
#include "runtime/steps.h"

namespace granary::runtime {
namespace {

constexpr uintptr_t kVectorAlignment = 16;

char* DataOf(const GranaryTensor& tensor) {
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

// Sets `*address` to where kernels will find a port. `tensor` may be null.
GranaryStatus Place(GpuContext& gpu, MemoryBlock& staging, const GranaryTensor* tensor,
                    int64_t bytes, const char* name, char** address, GranaryError* error) {
  const bool stays = tensor != nullptr && bytes > 0 && tensor->device.device_type == GRANARY_CUDA &&
                     reinterpret_cast<uintptr_t>(DataOf(*tensor)) % kVectorAlignment == 0;
  if (!stays) GRANARY_RETURN_FAILURE(gpu.Reserve(staging, bytes, Contents::kLost, name, error));
  *address = stays ? DataOf(*tensor) : staging.start;
  return GRANARY_OK;
}

GranaryStatus PlaceInputs(GranaryContext& context, const GranaryTensor* inputs,
                          GranaryError* error) {
  GpuContext& gpu = *context.gpu;
  for (size_t i = 0; i < context.table->inputs.size; ++i) {
    const Port& input = context.table->inputs[i];
    const int64_t bytes = BytesOf(input, context.registers);
    GRANARY_RETURN_FAILURE(Place(gpu, gpu.staging[i], &inputs[i], bytes, input.description.name,
                                 &context.inputs[i], error));
    if (bytes == 0 || context.inputs[i] == DataOf(inputs[i])) continue;
    GRANARY_RETURN_FAILURE(gpu.Copy(context.inputs[i], DataOf(inputs[i]), bytes, error));
  }
  return GRANARY_OK;
}

// An output whose shape depends on data gets its memory later, from a kReserve or kGrow step.
GranaryStatus PlaceOutputs(GranaryContext& context, const GranaryTensor* outputs,
                           GranaryError* error) {
  const ModelTable& table = *context.table;
  for (size_t i = 0; i < table.outputs.size; ++i) {
    const Port& output = table.outputs[i];
    const int64_t bytes = output.depends_on_data != 0 ? 0 : BytesOf(output, context.registers);
    GRANARY_RETURN_FAILURE(Place(*context.gpu, context.gpu->staging[table.inputs.size + i],
                                 outputs == nullptr ? nullptr : &outputs[i], bytes,
                                 output.description.name, &context.outputs[i], error));
  }
  return GRANARY_OK;
}

GranaryStatus DeliverOutputs(GranaryContext& context, const GranaryTensor* outputs,
                             GranaryError* error) {
  for (size_t i = 0; i < context.table->outputs.size; ++i) {
    const Port& output = context.table->outputs[i];
    int64_t bytes = 0;
    GRANARY_RETURN_FAILURE(MeasureOutput(output, context.registers, &bytes, error));
    MemoryBlock& kept = context.kept_outputs[i];
    if (outputs == nullptr)
      GRANARY_RETURN_FAILURE(Reserve(kept, bytes, Contents::kLost, output.description.name, error));
    const char* from = context.outputs[i];
    char* into = context.outputs[i] = outputs == nullptr ? kept.start : DataOf(outputs[i]);
    if (into != from) GRANARY_RETURN_FAILURE(context.gpu->Copy(into, from, bytes, error));
  }
  return GRANARY_OK;
}

GranaryStatus Enqueue(GranaryContext& context, const GranaryTensor* inputs,
                      const GranaryTensor* outputs, GranaryError* error) {
  GRANARY_RETURN_FAILURE(context.kept_state.BeginRun(error));
  GRANARY_RETURN_FAILURE(PlaceInputs(context, inputs, error));
  GRANARY_RETURN_FAILURE(PlaceOutputs(context, outputs, error));
  GRANARY_RETURN_FAILURE(RunSteps(context, context.table->steps, error));
  return DeliverOutputs(context, outputs, error);
}

}  // namespace

GranaryStatus RunOnGpu(GranaryContext& context, const GranaryTensor* inputs,
                       const GranaryTensor* outputs, GranaryError* error) {
  return OnGpu(*context.gpu->model, error, [&] {
    const GranaryStatus enqueued = Enqueue(context, inputs, outputs, error);
    const GranaryStatus finished = context.gpu->Finish(enqueued == GRANARY_OK ? error : nullptr);
    return enqueued == GRANARY_OK ? finished : enqueued;
  });
}

}  // namespace granary::runtime
