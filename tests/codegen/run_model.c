// Runs the model `test` once, on two threads. It reads the bytes of the inputs from standard input,
// one after another, and writes those of the outputs to standard output. codegen_test.cc
// cross-compiles it and runs it under qemu.

#include <stdio.h>
#include <stdlib.h>

#include "test.h"

enum { kSetUpFailed = 2, kRunFailed = 3, kAlignment = 64 };

static void Require(int holds, int status, const char* message) {
  if (holds) return;
  fputs(message, stderr);
  exit(status);
}

int main(void) {
  GranaryError error;
  GranaryModel* model = NULL;
  GranaryPool* pool = NULL;
  GranaryContext* context = NULL;
  Require(test_load("test.weights", &model, &error) == GRANARY_OK &&
              test_create_pool(2, &pool, &error) == GRANARY_OK &&
              test_create_context(model, pool, &context, &error) == GRANARY_OK,
          kSetUpFailed, error.message);

  size_t count = 0;
  while (test_input(count) != NULL) ++count;
  GranaryTensor* inputs = calloc(count + 1, sizeof(GranaryTensor));
  Require(inputs != NULL, kSetUpFailed, "out of memory");
  for (size_t i = 0; i < count; ++i) {
    const size_t bytes = test_input(i)->bytes;
    inputs[i] = test_input(i)->tensor;
    Require(posix_memalign(&inputs[i].data, kAlignment, bytes + 1) == 0, kSetUpFailed,
            "out of memory");
    Require(fread(inputs[i].data, 1, bytes, stdin) == bytes, kSetUpFailed, "too little input");
  }
  Require(getchar() == EOF, kSetUpFailed, "too much input");

  const GranaryPort* outputs = NULL;
  Require(test_run_in_context(context, inputs, count, &outputs, &error) == GRANARY_OK, kRunFailed,
          error.message);
  for (size_t i = 0; test_output(i) != NULL; ++i)
    fwrite(outputs[i].tensor.data, 1, outputs[i].bytes, stdout);
  Require(fflush(stdout) == 0 && !ferror(stdout), kSetUpFailed, "cannot write the outputs");

  test_destroy_context(context);
  test_destroy_pool(pool);
  test_unload(model);
  return 0;
}
