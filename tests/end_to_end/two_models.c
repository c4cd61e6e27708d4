// Runs the models `first` and `second` on one pool. Each takes its one input from standard input,
// and writes its one output to standard output, as raw bytes.

#include <stdio.h>
#include <stdlib.h>

#include "first.h"
#include "second.h"

static GranaryError error;

static void Check(GranaryStatus status) {
  if (status == GRANARY_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

static GranaryTensor Allocate(const GranaryPort* port) {
  GranaryTensor tensor = port->tensor;
  tensor.data = malloc(port->bytes);
  return tensor;
}

#define RUN(name, pool)                                                \
  do {                                                                 \
    const GranaryTensor input = Allocate(name##_input(0));             \
    const GranaryTensor output = Allocate(name##_output(0));           \
    GranaryModel* model;                                               \
    GranaryContext* context;                                           \
    if (!fread(input.data, name##_input(0)->bytes, 1, stdin)) exit(2); \
    Check(name##_load("out/" #name ".weights", &model, &error));       \
    Check(name##_create_context(model, pool, &context, &error));       \
    Check(name##_run(context, &input, 1, &output, 1, &error));         \
    fwrite(output.data, name##_output(0)->bytes, 1, stdout);           \
    name##_destroy_context(context);                                   \
    name##_unload(model);                                              \
    free(input.data);                                                  \
    free(output.data);                                                 \
  } while (0)

int main(void) {
  GranaryPool* pool;
  Check(first_create_pool(3, &pool, &error));
  RUN(first, pool);
  RUN(second, pool);
  first_destroy_pool(pool);
  return 0;
}
