#include "runtime/arguments.h"

#include <string.h>

#include "runtime/report.h"

namespace granary::runtime {
namespace {

// What an input's variable holds until an input gives it a value.
constexpr int64_t kUnbound = -1;

// A type's name has its number of bits between a prefix and a suffix.
struct TypeName {
  int code;
  const char* prefix;
  const char* suffix = "";
};

constexpr TypeName kTypeNames[] = {
    {GRANARY_INT, "i"},
    {GRANARY_UINT, "u"},
    {GRANARY_FLOAT, "f"},
    {GRANARY_BFLOAT, "bf"},
    {GRANARY_FLOAT8_E4M3FN, "f", "e4m3fn"},
    {GRANARY_FLOAT8_E4M3FNUZ, "f", "e4m3fnuz"},
    {GRANARY_FLOAT8_E5M2, "f", "e5m2"},
    {GRANARY_FLOAT8_E5M2FNUZ, "f", "e5m2fnuz"},
    {GRANARY_FLOAT8_E8M0FNU, "f", "e8m0"},
    {GRANARY_FLOAT6_E2M3FN, "f", "e2m3"},
    {GRANARY_FLOAT6_E3M2FN, "f", "e3m2"},
    {GRANARY_FLOAT4_E2M1FN, "f", "e2m1"},
};

MessageBuffer Describe(GranaryDataType dtype) {
  const TypeName* name = nullptr;
  for (const TypeName& each : kTypeNames) {
    if (each.code == dtype.code) name = &each;
  }
  MessageBuffer text;
  if (dtype.lanes == 1 && name != nullptr) {
    text.Append("%s%d%s", name->prefix, dtype.bits, name->suffix);
  } else if (dtype.lanes == 1 && dtype.code == GRANARY_BOOL && dtype.bits == 8) {
    text.Append("bool");
  } else {
    text.Append("(code %d, %d bits, %d lanes)", dtype.code, dtype.bits, dtype.lanes);
  }
  return text;
}

MessageBuffer Describe(const int64_t* numbers, int count) {
  MessageBuffer text;
  for (int i = 0; i < count; ++i) text.Append("%s%ld", i == 0 ? "" : ", ", numbers[i]);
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

bool MatchExtents(const Port& port, const int64_t* shape, PortDirection direction,
                  int64_t* registers) {
  for (size_t axis = 0; axis < port.extents.size; ++axis) {
    int64_t& extent = registers[port.extents[axis]];
    if (shape[axis] < 0) return false;
    if (direction == PortDirection::kInput && extent == kUnbound) extent = shape[axis];
    if (extent != shape[axis]) return false;
  }
  return true;
}

// The messages of the next two functions continue a sentence that ReportArgument begins with the
// tensor's name.
GranaryStatus CheckDevice(GranaryDevice device, const GpuModel* gpu, GranaryError* error) {
  const int type = device.device_type;
  if (type == GRANARY_CPU) return GRANARY_OK;
  if (gpu == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "is on device type %d, expected the CPU (%d)", type,
                  GRANARY_CPU);
  }
  if (type == GRANARY_CUDA_HOST || (type == GRANARY_CUDA && device.device_id == gpu->device))
    return GRANARY_OK;
  return Report(error, GRANARY_BAD_ARGUMENT,
                "is on device %d of type %d, expected the CPU or GPU %d", device.device_id, type,
                gpu->device);
}

GranaryStatus CheckData(const GranaryTensor& tensor, int64_t bytes, GranaryError* error) {
  if (bytes == 0) return GRANARY_OK;
  if (!IsCompact(tensor)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has strides [%s], expected compact row-major ones",
                  Describe(tensor.strides, tensor.ndim).characters);
  }
  if (tensor.data == nullptr) return Report(error, GRANARY_BAD_ARGUMENT, "has null data");
  const auto data = reinterpret_cast<uintptr_t>(tensor.data);
  uintptr_t end = 0;
  if (__builtin_add_overflow(data, tensor.byte_offset, &end) ||
      __builtin_add_overflow(end, bytes, &end)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has a byte_offset past the end of memory");
  }
  const int element_bytes = ByteSize(tensor.dtype);
  if ((data + tensor.byte_offset) % element_bytes != 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has data that is not aligned to %d bytes",
                  element_bytes);
  }
  return GRANARY_OK;
}

const char* Noun(bool is_output) { return is_output ? "output" : "input"; }

GranaryStatus ReportArgument(bool is_output, size_t index, const Port& port,
                             const GranaryError& cause, GranaryError* error) {
  return Report(error, GRANARY_BAD_ARGUMENT, "%s %zu '%.200s' %s", Noun(is_output), index,
                port.description.name, cause.message);
}

// Shell sort, because qsort may allocate.
void SortByAddress(AddressRange* ranges, size_t count) {
  for (size_t gap = count; gap > 1;) {
    gap = (gap + 1) / 3;
    for (size_t next = gap; next < count; ++next) {
      const AddressRange range = ranges[next];
      size_t place = next;
      for (; place >= gap && ranges[place - gap].begin > range.begin; place -= gap) {
        ranges[place] = ranges[place - gap];
      }
      ranges[place] = range;
    }
  }
}

}  // namespace

MessageBuffer DescribeShape(const Port& port, const int64_t* registers) {
  MessageBuffer text;
  for (size_t axis = 0; axis < port.extents.size; ++axis) {
    const char* name = port.description.axis_names[axis];
    const int64_t extent = registers[port.extents[axis]];
    text.Append("%s%s", axis == 0 ? "" : ", ", name == nullptr ? "" : name);
    if (extent != kUnbound) text.Append("%s%ld", name == nullptr ? "" : " = ", extent);
  }
  return text;
}

GranaryStatus CheckShape(const Port& port, const GranaryTensor& tensor, PortDirection direction,
                         int64_t* registers, GranaryError* error) {
  const GranaryTensor& expected = port.description.tensor;
  if (memcmp(&tensor.dtype, &expected.dtype, sizeof(tensor.dtype)) != 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has type %s, expected %s",
                  Describe(tensor.dtype).characters, Describe(expected.dtype).characters);
  }
  if (tensor.ndim != expected.ndim) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has rank %d, expected shape [%s]", tensor.ndim,
                  DescribeShape(port, registers).characters);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has a null shape");
  }
  if (!MatchExtents(port, tensor.shape, direction, registers)) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has shape [%s], expected [%s]",
                  Describe(tensor.shape, tensor.ndim).characters,
                  DescribeShape(port, registers).characters);
  }
  if (BytesOf(port, registers) < 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "has shape [%s], and the limit is %ld elements",
                  Describe(tensor.shape, tensor.ndim).characters, kMaxElements);
  }
  return GRANARY_OK;
}

GranaryStatus BindShapes(GranaryContext& context, PortDirection direction,
                         List<GranaryTensor> tensors, GranaryError* error) {
  const ModelTable& table = *context.table;
  const bool is_output = direction == PortDirection::kOutput;
  const List<Port> ports = is_output ? table.outputs : table.inputs;
  if (tensors.size != ports.size) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the number of %ss is %zu, expected %zu",
                  Noun(is_output), tensors.size, ports.size);
  }
  if (tensors.size > 0 && tensors.items == nullptr) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the array of %ss is null", Noun(is_output));
  }
  if (!is_output) {
    for (Register i = 0; i < table.input_variable_count; ++i) context.registers[i] = kUnbound;
  }
  for (size_t i = 0; i < ports.size; ++i) {
    GranaryError cause;
    if (CheckDevice(tensors[i].device, context.model->gpu, &cause) != GRANARY_OK ||
        CheckShape(ports[i], tensors[i], direction, context.registers, &cause) != GRANARY_OK) {
      return ReportArgument(is_output, i, ports[i], cause, error);
    }
  }
  return GRANARY_OK;
}

GranaryStatus BindData(GranaryContext& context, PortDirection direction,
                       List<GranaryTensor> tensors, GranaryError* error) {
  const ModelTable& table = *context.table;
  const bool is_output = direction == PortDirection::kOutput;
  const List<Port> ports = is_output ? table.outputs : table.inputs;
  char** addresses = is_output ? context.outputs : context.inputs;
  AddressRange* ranges = context.address_ranges + (is_output ? table.inputs.size : 0);
  for (size_t i = 0; i < ports.size; ++i) {
    const GranaryTensor& tensor = tensors[i];
    const int64_t bytes = BytesOf(ports[i], context.registers);
    if (GranaryError cause; CheckData(tensor, bytes, &cause) != GRANARY_OK) {
      return ReportArgument(is_output, i, ports[i], cause, error);
    }
    addresses[i] = static_cast<char*>(tensor.data) + (bytes == 0 ? 0 : tensor.byte_offset);
    const auto begin = reinterpret_cast<uintptr_t>(addresses[i]);
    ranges[i] = {begin, begin + bytes, ports[i].description.name, is_output};
  }
  return GRANARY_OK;
}

// In address order, it is enough to compare each range with the earlier one that ends last. If the
// range overlaps another earlier one, then those two overlap each other and have been checked.
GranaryStatus CheckOverlaps(GranaryContext& context, GranaryError* error) {
  const size_t count = context.table->inputs.size + context.table->outputs.size;
  SortByAddress(context.address_ranges, count);
  AddressRange furthest = {};
  for (const AddressRange& range : List<AddressRange>{context.address_ranges, count}) {
    if (range.begin == range.end) continue;
    if (range.begin < furthest.end && (range.is_output || furthest.is_output)) {
      return Report(error, GRANARY_BAD_ARGUMENT, "%s '%.200s' overlaps %s '%.200s'",
                    Noun(range.is_output), range.name, Noun(furthest.is_output), furthest.name);
    }
    if (range.end > furthest.end) furthest = range;
  }
  return GRANARY_OK;
}

// The limit applies to an empty tensor too, because the product of its other extents is a stride.
int64_t BytesOf(const Port& port, const int64_t* registers) {
  int64_t count = 1;
  bool is_empty = false;
  for (const Register axis : port.extents) {
    const int64_t extent = registers[axis];
    if (extent == 0) {
      is_empty = true;
    } else if (extent < 0 || __builtin_mul_overflow(count, extent, &count) ||
               count > kMaxElements) {
      return -1;
    }
  }
  return is_empty ? 0 : count * ByteSize(port.description.tensor.dtype);
}

GranaryStatus MeasureOutput(const Port& output, const int64_t* registers, int64_t* bytes,
                            GranaryError* error) {
  *bytes = BytesOf(output, registers);
  if (*bytes >= 0) return GRANARY_OK;
  return Report(error, GRANARY_BAD_SHAPE, "output '%.200s' is not within 0 to %ld elements",
                output.description.name, kMaxElements);
}

}  // namespace granary::runtime
