// Calls the model `net`, y[2 n, 64] = softmax(softmax(concat(x, x))), at the sizes that the
// arguments name, and says what each run gave and mapped. Link it with --wrap=mmap.

#include <stdio.h>
#include <stdlib.h>

#include "net.h"

enum { kMaxRows = 4096, kColumns = 64 };

static int mappings;

void* __real_mmap(void* at, size_t size, int protection, int flags, int file, long offset);
void* __wrap_mmap(void* at, size_t size, int protection, int flags, int file, long offset) {
  ++mappings;
  return __real_mmap(at, size, protection, flags, file, offset);
}

static float x[kMaxRows * kColumns];
static float y[2 * kMaxRows * kColumns];
static GranaryError error;

static GranaryStatus Run(GranaryContext* context, int64_t rows) {
  const int64_t shape[] = {rows, kColumns};
  GranaryTensor input = net_input(0)->tensor;
  input.shape = shape;
  const GranaryPort* port;
  GranaryStatus status = net_describe_outputs(context, &input, 1, &port, &error);
  if (status != GRANARY_OK) return status;

  GranaryTensor output = port->tensor;
  input.data = rows == 0 ? NULL : x;
  output.data = rows == 0 ? NULL : y;
  for (size_t i = 0; i < sizeof(y) / sizeof(float); ++i) y[i] = 0;
  mappings = 0;
  status = net_run(context, &input, 1, &output, 1, &error);
  double sum = 0;
  for (size_t i = 0; i < sizeof(y) / sizeof(float); ++i) sum += y[i];
  printf("%ld rows, %zu bytes, sum %.0f, %s\n", (long)output.shape[0], port->bytes, sum,
         mappings == 0 ? "kept" : "grew");
  return status;
}

int main(int argc, char** argv) {
  GranaryModel* model;
  GranaryPool* pool;
  GranaryContext* context;
  if (net_load("out/net.weights", &model, &error) || net_create_pool(2, &pool, &error) ||
      net_create_context(model, pool, &context, &error)) {
    return 1;
  }
  for (int i = 1; i < argc; ++i) {
    const GranaryStatus status = Run(context, strtol(argv[i], NULL, 10));
    if (status != GRANARY_OK) printf("status %d: %s\n", (int)status, error.message);
  }
  net_destroy_context(context);
  net_destroy_pool(pool);
  net_unload(model);
  return 0;
}
