// Runs the model `net`, from float[4] to float[4], on device memory at changing addresses. Each
// input is still on its way through the stream when the run starts.

#include <cuda.h>
#include <stdio.h>

#include "net.h"

static GranaryContext* context;
static CUstream stream;

static void Run(CUdeviceptr memory, size_t offset, int device, float value) {
  GranaryTensor input = net_input(0)->tensor;
  GranaryTensor output = net_output(0)->tensor;
  input.device = output.device = (GranaryDevice){GRANARY_CUDA, device};
  input.data = output.data = (void*)memory;
  input.byte_offset = offset;
  output.byte_offset = offset + 16;

  float values[4] = {value, value, value, value};
  cuMemcpyAsync(memory + offset, (CUdeviceptr)values, sizeof(values), stream);
  GranaryError error;
  const GranaryStatus status = net_run(context, &input, 1, &output, 1, &error);
  cuMemcpyAsync((CUdeviceptr)values, memory + offset + 16, sizeof(values), stream);
  cuStreamSynchronize(stream);
  if (status == GRANARY_OK) printf("%g ", values[3]);
  if (status != GRANARY_OK) printf("status %d: %s", (int)status, error.message);
}

int main(void) {
  CUcontext primary;
  CUdeviceptr memory;
  GranaryModel* model;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&primary, 0) || cuCtxPushCurrent(primary) ||
      cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) || cuMemAlloc(&memory, 128) ||
      net_load("out/net.weights", &model, NULL) ||
      net_create_context(model, NULL, &context, NULL) || net_set_stream(context, stream, NULL)) {
    return 1;
  }
  // The last two are too poorly aligned for vectors.
  const size_t offsets[] = {0, 0, 32, 32, 68, 68};
  for (int i = 0; i < 6; ++i) Run(memory, offsets[i], 0, (float)(i + 1));
  Run(memory, 0, 1, 0);

  net_destroy_context(context);
  net_unload(model);
  return cuMemFree(memory) || cuStreamDestroy(stream) || cuCtxPopCurrent(&primary) ||
         cuDevicePrimaryCtxRelease(0);
}
