#include "compiler/link/table_image.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "compiler/link/dlpack_type.h"
#include "ir/expr/dimension_name.h"
#include "ir/expr/text.h"

namespace granary {
namespace {

using runtime::List;
using runtime::ModelTable;

// Every target lays the runtime's structs out as the host does, so this can use sizeof and
// offsetof. A parameter named `field` or `item` is the offset in the image at which to write.
class ImageWriter {
 public:
  explicit ImageWriter(const DimensionLabels& labels) : labels_(labels) {}

  TableImage Write(const Plan& plan, const RuntimePlan& lowered) && {
    Put(Reserve(sizeof(ModelTable)), lowered.scalars);
    WritePorts(offsetof(ModelTable, inputs), plan.inputs, lowered.inputs);
    WritePorts(offsetof(ModelTable, outputs), plan.outputs, lowered.outputs);
    WriteState(offsetof(ModelTable, state), plan.state, lowered.state);
    WriteSteps(offsetof(ModelTable, setup_steps), lowered.setup_steps);
    WriteSteps(offsetof(ModelTable, shape_steps), lowered.shape_steps);
    WriteSteps(offsetof(ModelTable, steps), lowered.steps);
    WriteList(offsetof(ModelTable, registers), lowered.registers);
    WriteText(offsetof(ModelTable, target_name), std::string(lowered.target_name));
    WriteEach<runtime::Extern>(offsetof(ModelTable, externs), plan.externs,
                               &ImageWriter::WriteExtern);
    if (lowered.scalars.gpu.compute_capability != 0) WriteGpu(offsetof(ModelTable, gpu), lowered);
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

  // Makes `field` a list of `size` zeroed items, and returns the offset of the first.
  template <typename Item>
  size_t NewList(size_t field, size_t size) {
    Put(field + offsetof(List<Item>, size), size);
    if (size == 0) return 0;
    return NewPointee(field + offsetof(List<Item>, items), size * sizeof(Item));
  }

  template <typename Item>
  void WriteList(size_t field, const std::vector<Item>& items) {
    const size_t first = NewList<Item>(field, items.size());
    for (size_t i = 0; i < items.size(); ++i) Put(first + (i * sizeof(Item)), items[i]);
  }

  // Writes a List<Item> by calling `write` for each of `sources`.
  template <typename Item, typename Source>
  void WriteEach(size_t field, const std::vector<Source>& sources,
                 void (ImageWriter::*write)(size_t, const Source&)) {
    size_t item = NewList<Item>(field, sources.size());
    for (const Source& source : sources)
      (this->*write)(std::exchange(item, item + sizeof(Item)), source);
  }

  void WriteText(size_t field, const std::string& text) {
    if (const auto found = texts_.find(text); found != texts_.end()) {
      image_.pointers[field] = found->second;
      return;
    }
    const size_t offset = texts_[text] = NewPointee(field, text.size() + 1);
    image_.bytes.replace(offset, text.size(), text);
  }

  void WritePorts(size_t field, const std::vector<Plan::Port>& planned,
                  const std::vector<RuntimePlan::Port>& ports) {
    size_t item = NewList<runtime::Port>(field, ports.size());
    for (size_t i = 0; i < ports.size(); ++i, item += sizeof(runtime::Port))
      WritePort(item, planned[i], ports[i]);
  }

  void WritePort(size_t item, const Plan::Port& planned, const RuntimePlan::Port& port) {
    using runtime::Port;
    WriteDescription(item + offsetof(Port, description), planned);
    WriteList(item + offsetof(Port, extents), port.extents);
    Put<uint64_t>(item + offsetof(Port, depends_on_data), port.depends_on_data ? 1 : 0);
  }

  void WriteState(size_t field, const std::vector<Plan::State>& planned,
                  const std::vector<RuntimePlan::State>& state) {
    using runtime::State;
    size_t item = NewList<State>(field, state.size());
    for (size_t i = 0; i < state.size(); ++i, item += sizeof(State)) {
      WritePort(item + offsetof(State, current), planned[i].current, state[i].current);
      WriteList(item + offsetof(State, initial_extents), state[i].initial_extents);
      WriteList(item + offsetof(State, next_extents), state[i].next_extents);
      Put<uint64_t>(item + offsetof(State, is_cache), planned[i].is_cache ? 1 : 0);
    }
  }

  void WriteDescription(size_t item, const Plan::Port& port) {
    const size_t rank = port.shape.size();
    size_t bytes = ByteSize(port.dtype);
    for (const Expr& extent : port.shape) bytes *= extent.AsInteger().value_or(0);
    Put(item, GranaryPort{.tensor = {.device = {.device_type = GRANARY_CPU},
                                     .ndim = static_cast<int32_t>(rank),
                                     .dtype = ToDlpack(port.dtype)},
                          .bytes = bytes});
    WriteText(item + offsetof(GranaryPort, name), port.name);
    const size_t extents =
        NewPointee(item + offsetof(GranaryPort, tensor.shape), rank * sizeof(int64_t));
    const size_t names = NewPointee(item + offsetof(GranaryPort, axis_names), rank * sizeof(char*));
    for (size_t axis = 0; axis < rank; ++axis) {
      const std::optional<int64_t> extent = port.shape[axis].AsInteger();
      Put(extents + (axis * sizeof(int64_t)), extent.value_or(GRANARY_UNKNOWN_EXTENT));
      if (!extent)
        WriteText(names + (axis * sizeof(char*)),
                  Print(InDimensionNames(port.shape[axis], labels_)));
    }
  }

  void WriteSteps(size_t field, const RuntimePlan::Steps& steps) {
    WriteEach<runtime::Step>(field, steps, &ImageWriter::WriteStep);
  }

  void WriteStep(size_t item, const RuntimePlan::Step& step) {
    using runtime::Step;
    Put(item + offsetof(Step, action), step.action);
    if (step.action == runtime::StepAction::kCall) {
      image_.pointers[item + offsetof(Step, kernel)] = step.kernel_symbol;
    }
    WriteList(item + offsetof(Step, arguments), step.arguments);
    WriteList(item + offsetof(Step, values), step.values);
    WriteText(item + offsetof(Step, origin), step.origin);
    if (step.formula) {
      WriteFormula(NewPointee(item + offsetof(Step, formula), sizeof(runtime::Formula)),
                   *step.formula);
    }
    WriteEach<List<Step>>(item + offsetof(Step, bodies), step.bodies, &ImageWriter::WriteSteps);
    Put(item + offsetof(Step, index), step.index);
  }

  void WriteFormula(size_t item, const RuntimePlan::Formula& formula) {
    using runtime::Formula;
    using runtime::Phrase;
    WriteList(item + offsetof(Formula, instructions), formula.instructions);
    WriteEach<Phrase>(item + offsetof(Formula, demand), formula.demand, &ImageWriter::WritePhrase);
    WriteEach<Phrase>(item + offsetof(Formula, variables), formula.variables,
                      &ImageWriter::WritePhrase);
  }

  void WritePhrase(size_t item, const RuntimePlan::Phrases::value_type& phrase) {
    WriteText(item + offsetof(runtime::Phrase, text), phrase.first);
    Put(item + offsetof(runtime::Phrase, value), phrase.second);
  }

  void WriteExtern(size_t item, const Plan::Extern& call) {
    using runtime::Extern;
    image_.pointers[item + offsetof(Extern, function)] = TableImage::Import{call.symbol};
    WriteText(item + offsetof(Extern, symbol), call.symbol);
    std::vector<Extern::Argument> arguments;
    for (const auto& [dtype, rank] : call.arguments)
      arguments.push_back({ToDlpack(dtype), static_cast<int32_t>(rank)});
    WriteList(item + offsetof(Extern, arguments), arguments);
    Put(item + offsetof(Extern, input_count), call.input_count);
    const std::vector<std::string>& names = call.attribute_names;
    const size_t first = NewList<char*>(item + offsetof(Extern, attribute_names), names.size() + 1);
    for (size_t i = 0; i < names.size(); ++i) WriteText(first + (i * sizeof(char*)), names[i]);
  }

  void WriteGpu(size_t item, const RuntimePlan& lowered) {
    using namespace runtime;
    image_.pointers[item + offsetof(GpuTable, open_library)] = TableImage::Import{"dlopen"};
    image_.pointers[item + offsetof(GpuTable, find_symbol)] = TableImage::Import{"dlsym"};
    image_.pointers[item + offsetof(GpuTable, last_library_error)] = TableImage::Import{"dlerror"};
    WriteEach<GpuModule>(item + offsetof(GpuTable, modules), lowered.gpu_modules,
                         &ImageWriter::WriteModule);
    WriteEach<GpuFunction>(item + offsetof(GpuTable, functions), lowered.gpu_functions,
                           &ImageWriter::WriteFunction);
    WriteEach<GpuLaunch>(item + offsetof(GpuTable, launches), lowered.gpu_launches,
                         &ImageWriter::WriteLaunch);
  }

  void WriteModule(size_t item, const KernelObject* const& kernel) {
    using runtime::GpuModule;
    const std::string& cubin = kernel->object;
    const size_t offset = NewList<char>(item + offsetof(GpuModule, cubin), cubin.size());
    image_.bytes.replace(offset, cubin.size(), cubin);
    WriteText(item + offsetof(GpuModule, ptx), kernel->ptx);
  }

  void WriteFunction(size_t item, const RuntimePlan::GpuFunction& function) {
    using runtime::GpuFunction;
    const auto [module, launch] = function;
    Put(item, GpuFunction{module, nullptr, static_cast<size_t>(launch->threads),
                          static_cast<size_t>(launch->block_bytes)});
    WriteText(item + offsetof(GpuFunction, entry), launch->entry);
  }

  void WriteLaunch(size_t item, const RuntimePlan::GpuLaunch& launch) {
    Put(item + offsetof(runtime::GpuLaunch, function), launch.function);
    WriteText(item + offsetof(runtime::GpuLaunch, origin), launch.origin);
  }

  const DimensionLabels& labels_;
  TableImage image_;
  std::map<std::string, size_t> texts_;  // The offset of each string, so that it is stored once.
};

}  // namespace

TableImage MakeTableImage(const LinkInput& input, const RuntimePlan& lowered) {
  return ImageWriter(input.dimension_labels).Write(input.plan, lowered);
}

void AddFallback(TableImage& image, const TableImage& fallback) {
  const size_t start = image.bytes.size();
  image.bytes += fallback.bytes;
  image.pointers[offsetof(ModelTable, fallback)] = start;
  for (auto [field, pointee] : fallback.pointers) {
    if (auto* offset = std::get_if<size_t>(&pointee)) *offset += start;
    image.pointers[start + field] = std::move(pointee);
  }
}

}  // namespace granary
