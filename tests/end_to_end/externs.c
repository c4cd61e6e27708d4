// The extern functions of extern_test.cc.

#include <stdio.h>

#include "net.h"

GranaryExtern sum_and_count, describe;

static int64_t CountOf(const GranaryTensor* tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) count *= tensor->shape[axis];
  return count;
}

// The first output is 100 more than the sum of the inputs, which no operator would give. Any second
// one is the number of elements.
const char* sum_and_count(const GranaryTensor* inputs, size_t input_count,
                          const GranaryTensor* outputs, size_t output_count,
                          const GranaryTensor* attributes, const char* const* attribute_names) {
  (void)attributes, (void)attribute_names;
  float* sums = outputs->data;
  for (int64_t i = 0; i < CountOf(outputs); ++i) {
    sums[i] = 100;
    for (size_t k = 0; k < input_count; ++k) sums[i] += ((const float*)inputs[k].data)[i];
    if (sums[i] < 0) return "a sum is negative";
  }
  if (output_count > 1) *(int64_t*)outputs[1].data = CountOf(outputs);
  return NULL;
}

static void Print(FILE* text, const char* name, const GranaryTensor* tensor, int64_t elements) {
  const int code = tensor->dtype.code;
  fprintf(text, "%s=%c%d", name, "iuf"[code], tensor->dtype.bits);
  for (int axis = 0; axis < tensor->ndim; ++axis) fprintf(text, "[%ld]", tensor->shape[axis]);
  for (int64_t i = 0; i < elements; ++i) {
    if (code == GRANARY_INT) fprintf(text, " %ld", ((const int64_t*)tensor->data)[i]);
    if (code == GRANARY_UINT) fprintf(text, " %c", ((const char*)tensor->data)[i]);
    if (code == GRANARY_FLOAT) fprintf(text, " %g", ((const float*)tensor->data)[i]);
  }
  fprintf(text, "; ");
}

// Fails, with all its arguments as the message.
const char* describe(const GranaryTensor* inputs, size_t input_count, const GranaryTensor* outputs,
                     size_t output_count, const GranaryTensor* attributes,
                     const char* const* attribute_names) {
  static char message[400];
  FILE* text = fmemopen(message, sizeof(message), "w");
  for (size_t i = 0; i < input_count; ++i) Print(text, "in", &inputs[i], CountOf(&inputs[i]));
  for (size_t i = 0; i < output_count; ++i) Print(text, "out", &outputs[i], 0);
  for (size_t i = 0; attribute_names[i] != NULL; ++i)
    Print(text, attribute_names[i], &attributes[i], CountOf(&attributes[i]));
  fclose(text);
  return message;
}
