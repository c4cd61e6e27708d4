#include "compiler/link/table_image.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "compiler/link/dlpack_type.h"
#include "runtime/model_table.h"

namespace granary {
namespace {

using runtime::ModelTable;

// No target can address more, and below it no sum in the runtime overflows.
constexpr int64_t kMaxBytes = int64_t{1} << 48;

Result<size_t> CheckedSize(std::string_view what, int64_t bytes) {
  if (bytes < 0 || bytes > kMaxBytes) {
    return Fail("{} needs {} bytes, and the limit is {}", what, bytes, kMaxBytes);
  }
  return bytes;
}

Result<size_t> BytesOf(const Plan::Port& port) {
  if (std::ranges::contains(port.shape, 0)) return 0;
  int64_t bytes = ByteSize(port.dtype);
  for (const int64_t extent : port.shape) {
    if (extent < 0 || extent > kMaxBytes / bytes) {
      return Fail("'{}' has shape [{}], which is not within 0 to {} bytes", port.name,
                  Join(port.shape, ", "), kMaxBytes);
    }
    bytes *= extent;
  }
  return bytes;
}

Result<runtime::Location> Convert(Plan::Location location, const Plan& plan, bool is_setup) {
  const int64_t position = location.position;
  const auto is_port = [&](const std::vector<Plan::Port>& ports) {
    return !is_setup && position < std::ssize(ports);
  };
  // An empty buffer may lie at the very end.
  const auto is_offset = [&](int64_t bytes) {
    return position <= bytes && position % Plan::kAlignment == 0;
  };
  const auto checked = [&](runtime::Space space, bool is_valid) -> Result<runtime::Location> {
    if (position < 0 || !is_valid) return Fail("no argument can lie at position {}", position);
    return runtime::Location{space, static_cast<size_t>(position)};
  };
  switch (location.space) {
    case Plan::Space::kInput:
      return checked(runtime::Space::kInput, is_port(plan.inputs));
    case Plan::Space::kOutput:
      return checked(runtime::Space::kOutput, is_port(plan.outputs));
    case Plan::Space::kArena:
      return checked(runtime::Space::kArena, !is_setup && is_offset(plan.arena_bytes));
    case Plan::Space::kWeights:
      return checked(runtime::Space::kWeights, is_offset(plan.weights_bytes));
    case Plan::Space::kDerived:
      return checked(runtime::Space::kDerived, is_offset(plan.derived_bytes));
  }
  Bug("unknown memory space");
}

int64_t X86Level(const Target& target) {
  if (target.architecture != Architecture::kX86) return 0;
  GRANARY_CHECK(target.llvm_cpu.starts_with("x86-64-v"));
  return target.llvm_cpu.back() - '0';
}

// The table's fields that are no lists.
Result<ModelTable> Scalars(const LinkInput& input) {
  ModelTable table = {.x86_level = X86Level(input.target)};
  table.arena_bytes = GRANARY_TRY(CheckedSize("the arena", input.plan.arena_bytes));
  table.weights_bytes = GRANARY_TRY(CheckedSize("the weights file", input.plan.weights_bytes));
  table.derived_bytes = GRANARY_TRY(CheckedSize("derived data", input.plan.derived_bytes));
  for (const KernelObject& kernel : input.kernels) {
    const size_t shared =
        GRANARY_TRY(CheckedSize("scratch", kernel.scratch_bytes.AsInteger().value_or(-1)));
    const size_t own = GRANARY_TRY(
        CheckedSize("thread scratch", kernel.thread_scratch_bytes.AsInteger().value_or(-1)));
    table.scratch_bytes = std::max(table.scratch_bytes, shared);
    table.thread_scratch_bytes = std::max(table.thread_scratch_bytes, own);
  }
  for (const auto* calls : {&input.plan.setup_calls, &input.plan.calls}) {
    for (const Plan::Call& call : *calls) {
      table.argument_count = std::max(table.argument_count, call.arguments.size());
    }
  }
  std::ranges::copy(input.weights_fingerprint, table.weights_fingerprint);
  return table;
}

// Every target lays these structs out as the host does. A `field` is an offset in the image.
class ImageWriter {
 public:
  explicit ImageWriter(const LinkInput& input) : input_(input) {}

  Result<TableImage> Write() && {
    const Plan& plan = input_.plan;
    Reserve(sizeof(ModelTable));
    Put(0, GRANARY_TRY(Scalars(input_)));
    GRANARY_TRY(WritePorts(offsetof(ModelTable, inputs), plan.inputs));
    GRANARY_TRY(WritePorts(offsetof(ModelTable, outputs), plan.outputs));
    GRANARY_TRY(WriteCalls(offsetof(ModelTable, setup_calls), plan.setup_calls, true));
    GRANARY_TRY(WriteCalls(offsetof(ModelTable, calls), plan.calls, false));
    return std::move(image_);
  }

 private:
  size_t Reserve(size_t bytes) {
    constexpr size_t kWord = alignof(ModelTable);
    const size_t offset = image_.bytes.size();
    image_.bytes.resize(offset + ((bytes + kWord - 1) / kWord * kWord));
    return offset;
  }

  template <typename Value>
  void Put(size_t field, const Value& value) {
    static_assert(std::has_unique_object_representations_v<Value>, "padding is not reproducible");
    std::memcpy(&image_.bytes[field], &value, sizeof(value));
  }

  // Points `field` at new, zeroed bytes, and returns their offset.
  size_t NewPointee(size_t field, size_t bytes) {
    const size_t offset = Reserve(bytes);
    image_.pointers[field] = offset;
    return offset;
  }

  template <typename Item>
  size_t NewList(size_t field, size_t size) {
    Put(field + offsetof(runtime::List<Item>, size), size);
    return NewPointee(field + offsetof(runtime::List<Item>, items), size * sizeof(Item));
  }

  void WriteText(size_t field, std::string_view text) {
    image_.bytes.replace(NewPointee(field, text.size() + 1), text.size(), text);
  }

  Status WritePorts(size_t field, const std::vector<Plan::Port>& ports) {
    size_t item = NewList<GranaryPort>(field, ports.size());
    for (const Plan::Port& port : ports) {
      const size_t bytes = GRANARY_TRY(BytesOf(port));
      Put(item, GranaryPort{.tensor = {.device = {.device_type = GRANARY_CPU},
                                       .ndim = static_cast<int32_t>(port.shape.size()),
                                       .dtype = ToDlpack(port.dtype)},
                            .bytes = bytes});
      WriteText(item + offsetof(GranaryPort, name), port.name);
      size_t extents = NewPointee(item + offsetof(GranaryPort, tensor.shape),
                                  port.shape.size() * sizeof(int64_t));
      for (const int64_t extent : port.shape) {
        Put(extents, extent);
        extents += sizeof(extent);
      }
      item += sizeof(GranaryPort);
    }
    return {};
  }

  Status WriteCalls(size_t field, const std::vector<Plan::Call>& calls, bool is_setup) {
    size_t item = NewList<runtime::Call>(field, calls.size());
    for (const Plan::Call& call : calls) {
      GRANARY_TRY(WithContext(call.origin, WriteCall(item, call, is_setup)));
      item += sizeof(runtime::Call);
    }
    return {};
  }

  Status WriteCall(size_t item, const Plan::Call& call, bool is_setup) {
    if (call.kernel >= input_.kernels.size()) return Fail("there is no kernel {}", call.kernel);
    image_.pointers[item + offsetof(runtime::Call, kernel)] = input_.kernels[call.kernel].symbol;
    WriteText(item + offsetof(runtime::Call, origin), call.origin);
    size_t argument = NewList<runtime::Location>(item + offsetof(runtime::Call, arguments),
                                                 call.arguments.size());
    for (const Plan::Location location : call.arguments) {
      Put(argument, GRANARY_TRY(Convert(location, input_.plan, is_setup)));
      argument += sizeof(runtime::Location);
    }
    return {};
  }

  const LinkInput& input_;
  TableImage image_;
};

}  // namespace

Result<TableImage> MakeTableImage(const LinkInput& input) { return ImageWriter(input).Write(); }

}  // namespace granary
