#include "runtime/arguments.h"

#include <stdio.h>
#include <string.h>

#include "runtime/report.h"

namespace granary::runtime {
namespace {

struct Text {
  char characters[120];
};

Text Describe(GranaryDataType dtype) {
  constexpr const char* kKinds[] = {"i", "u", "f", nullptr, "bf", nullptr, "bool"};
  const char* kind = dtype.code <= GRANARY_BOOL ? kKinds[dtype.code] : nullptr;
  Text text = {};
  if (kind == nullptr || dtype.lanes != 1 || (dtype.code == GRANARY_BOOL && dtype.bits != 8)) {
    snprintf(text.characters, sizeof(text), "(code %d, %d bits, %d lanes)", dtype.code, dtype.bits,
             dtype.lanes);
  } else if (dtype.code == GRANARY_BOOL) {
    snprintf(text.characters, sizeof(text), "%s", kind);
  } else {
    snprintf(text.characters, sizeof(text), "%s%d", kind, dtype.bits);
  }
  return text;
}

Text Describe(const int64_t* numbers, int count) {
  Text text = {};
  size_t length = 0;
  for (int index = 0; index < count && length < sizeof(text); ++index) {
    length += snprintf(text.characters + length, sizeof(text) - length, "%s%ld",
                       index == 0 ? "" : ", ", numbers[index]);
  }
  return text;
}

// The stride of an axis of one element is never used, and frameworks put anything there.
bool IsCompact(const GranaryTensor& tensor) {
  if (tensor.strides == nullptr) return true;
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

// The message continues a sentence that begins with the tensor's name.
GranaryStatus CheckTensor(const GranaryPort& port, const GranaryTensor& tensor,
                          GranaryError* error) {
  const GranaryTensor& expected = port.tensor;
  if (tensor.device.device_type != GRANARY_CPU) {
    return Report(error, GRANARY_BAD_ARGUMENT, "is on device type %d, expected the CPU (%d)",
                  tensor.device.device_type, GRANARY_CPU);
  }
  if (memcmp(&tensor.dtype, &expected.dtype, sizeof(tensor.dtype)) != 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has type %s, expected %s",
                  Describe(tensor.dtype).characters, Describe(expected.dtype).characters);
  }
  if (tensor.ndim != expected.ndim) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has rank %d, expected shape [%s]", tensor.ndim,
                  Describe(expected.shape, expected.ndim).characters);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has a null shape");
  }
  if (tensor.ndim > 0 && memcmp(tensor.shape, expected.shape, tensor.ndim * sizeof(int64_t)) != 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has shape [%s], expected [%s]",
                  Describe(tensor.shape, tensor.ndim).characters,
                  Describe(expected.shape, expected.ndim).characters);
  }
  if (port.bytes == 0) return GRANARY_OK;

  if (!IsCompact(tensor)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has strides [%s], expected compact row-major ones",
                  Describe(tensor.strides, tensor.ndim).characters);
  }
  if (tensor.data == nullptr) return Report(error, GRANARY_BAD_ARGUMENT, "has null data");
  const auto data = reinterpret_cast<uintptr_t>(tensor.data);
  uintptr_t end = 0;
  if (__builtin_add_overflow(data, tensor.byte_offset, &end) ||
      __builtin_add_overflow(end, port.bytes, &end)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has a byte_offset past the end of memory");
  }
  const int element_bytes = tensor.dtype.bits / 8;
  if ((data + tensor.byte_offset) % element_bytes != 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has data that is not aligned to %d bytes",
                  element_bytes);
  }
  return GRANARY_OK;
}

const char* Role(bool is_output) { return is_output ? "output" : "input"; }

GranaryStatus Bind(List<GranaryPort> ports, List<GranaryTensor> tensors, bool is_output,
                   char** addresses, Span* spans, GranaryError* error) {
  if (tensors.size != ports.size) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the number of %ss is %zu, expected %zu",
                  Role(is_output), tensors.size, ports.size);
  }
  if (tensors.size > 0 && tensors.items == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the array of %ss is null", Role(is_output));
  }
  for (size_t index = 0; index < ports.size; ++index) {
    const GranaryPort& port = ports.items[index];
    const GranaryTensor& tensor = tensors.items[index];
    if (GranaryError cause; CheckTensor(port, tensor, &cause) != GRANARY_OK) {
      return Report(error, GRANARY_BAD_ARGUMENT, "%s %zu '%.200s' %s", Role(is_output), index,
                    port.name, cause.message);
    }
    addresses[index] = static_cast<char*>(tensor.data) + (port.bytes == 0 ? 0 : tensor.byte_offset);
    const auto begin = reinterpret_cast<uintptr_t>(addresses[index]);
    spans[index] = {begin, begin + port.bytes, &port, is_output};
  }
  return GRANARY_OK;
}

// Shell sort, because qsort may allocate.
void SortByAddress(Span* spans, size_t count) {
  for (size_t gap = count; gap > 1;) {
    gap = (gap + 1) / 3;
    for (size_t next = gap; next < count; ++next) {
      const Span span = spans[next];
      size_t place = next;
      for (; place >= gap && spans[place - gap].begin > span.begin; place -= gap) {
        spans[place] = spans[place - gap];
      }
      spans[place] = span;
    }
  }
}

// Only inputs may share memory. So a span that overlaps an earlier one wrongly does so with the
// one that reaches furthest.
GranaryStatus CheckOverlaps(Span* spans, size_t count, GranaryError* error) {
  SortByAddress(spans, count);
  Span furthest = {};
  for (const Span& span : List<Span>{spans, count}) {
    if (span.begin == span.end) continue;
    if (span.begin < furthest.end && (span.is_output || furthest.is_output)) {
      return Report(error, GRANARY_BAD_ARGUMENT, "%s '%.200s' overlaps %s '%.200s'",
                    Role(span.is_output), span.port->name, Role(furthest.is_output),
                    furthest.port->name);
    }
    if (span.end > furthest.end) furthest = span;
  }
  return GRANARY_OK;
}

}  // namespace

GranaryStatus BindArguments(const ModelTable& table, List<GranaryTensor> inputs,
                            List<GranaryTensor> outputs, const Arguments& arguments,
                            GranaryError* error) {
  GRANARY_RETURN_FAILURE(
      Bind(table.inputs, inputs, false, arguments.inputs, arguments.spans, error));
  GRANARY_RETURN_FAILURE(
      Bind(table.outputs, outputs, true, arguments.outputs, arguments.spans + inputs.size, error));
  return CheckOverlaps(arguments.spans, inputs.size + outputs.size, error);
}

}  // namespace granary::runtime
