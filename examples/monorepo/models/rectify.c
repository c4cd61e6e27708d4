// Takes the place of the operator Relu in :custom_flowers.

#include "granary_types.h"

GranaryExtern rectify;

const char* rectify(const GranaryTensor* inputs, size_t input_count, const GranaryTensor* outputs,
                    size_t output_count, const GranaryTensor* attributes,
                    const char* const* attribute_names) {
  (void)input_count, (void)output_count, (void)attributes, (void)attribute_names;
  if (inputs->dtype.code != GRANARY_FLOAT || inputs->dtype.bits != 32) return "it takes float32";
  int64_t count = 1;
  for (int axis = 0; axis < inputs->ndim; ++axis) count *= inputs->shape[axis];
  const float* from = inputs->data;
  float* into = outputs->data;
  for (int64_t i = 0; i < count; ++i) into[i] = from[i] < 0 ? 0 : from[i];
  return NULL;
}
