#include "tools/model_io/loaded_model.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <span>

#include "compiler/link/dlpack_type.h"
#include "compiler/link/model_name.h"
#include "runtime/c_interface.h"
#include "support/file.h"
#include "tools/model_io/model_library.h"

namespace granary {
namespace {

using PortFunction = decltype(MODEL_input);

// For a library of another architecture, dlopen would say that the file does not exist.
Status CheckArchitecture(const std::filesystem::path& path) {
#ifdef __x86_64__
  constexpr Elf64_Half kHostMachine = EM_X86_64;
#else
  constexpr Elf64_Half kHostMachine = EM_AARCH64;
#endif
  const SharedBytes file = GRANARY_TRY(MapFile(path));
  Elf64_Ehdr header{};
  file.view.copy(reinterpret_cast<char*>(&header), sizeof(header));
  // The section headers come last. Loading a truncated library would raise a signal.
  if (!file.view.starts_with(ELFMAG) || file.view.size() < sizeof(header) ||
      file.view.size() < header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr))) {
    return Fail("{} is not a whole shared library", path.string());
  }
  if (header.e_machine != kHostMachine) {
    return Fail("{} was compiled for another architecture than this machine's", path.string());
  }
  return {};
}

std::vector<int64_t> ShapeOf(const GranaryTensor& tensor) {
  return {tensor.shape, tensor.shape + tensor.ndim};
}

std::vector<LoadedModel::Port> DescribeAll(PortFunction* port_at) {
  std::vector<LoadedModel::Port> ports;
  while (const GranaryPort* port = port_at(ports.size())) {
    ports.push_back({port->name, FromDlpack(port->tensor.dtype), ShapeOf(port->tensor)});
    for (const char* name : std::span(port->axis_names, port->tensor.ndim)) {
      ports.back().axis_names.emplace_back(name == nullptr ? "" : name);
    }
  }
  return ports;
}

// Tensors with memory of their own, which starts on a cache line.
struct Tensors {
  std::vector<GranaryTensor> views;
  std::vector<Handle<void>> memory;

  Status Add(GranaryTensor tensor, size_t bytes) {
    constexpr size_t kLine = 64;
    tensor.data = std::aligned_alloc(kLine, ((bytes / kLine) + 1) * kLine);
    if (tensor.data == nullptr) return Fail("cannot allocate {} bytes for a tensor", bytes);
    memory.emplace_back(tensor.data, std::free);
    views.push_back(tensor);
    return {};
  }
};

// The result points at the shapes in `inputs`.
Result<Tensors> CopyInputs(const std::vector<TensorData>& inputs) {
  Tensors tensors;
  for (const TensorData& input : inputs) {
    GRANARY_TRY(tensors.Add({.device = {.device_type = GRANARY_CPU},
                             .ndim = static_cast<int32_t>(input.shape.size()),
                             .dtype = ToDlpack(input.dtype),
                             .shape = input.shape.data()},
                            input.bytes.view.size()));
    std::ranges::copy(input.bytes.view, static_cast<char*>(tensors.views.back().data));
  }
  return tensors;
}

}  // namespace

Status OpenLibraries(const std::vector<std::filesystem::path>& paths) {
  for (const std::filesystem::path& path : paths) {
    GRANARY_TRY(CheckArchitecture(path));
    // Opening a library that was linked with -ffast-math can turn on flush-to-zero, which would
    // reach the weights that this program goes on to compute.
    std::fenv_t mode;
    std::fegetenv(&mode);
    // Given a path without a slash, dlopen would search the system's folders.
    const void* library = dlopen(("." / path).c_str(), RTLD_NOW | RTLD_GLOBAL);
    std::fesetenv(&mode);
    if (library == nullptr) return Fail("{}", std::string_view(dlerror()));
  }
  return {};
}

// Members are destroyed in reverse order, and each depends on those before it.
struct LoadedModel::Library {
  ModelLibrary code;
  PortFunction* input_at = nullptr;
  PortFunction* output_at = nullptr;
  decltype(MODEL_run_in_context)* run = nullptr;
  decltype(MODEL_reset_state)* reset_state = nullptr;  // A library too old for it has no state.
  Handle<GranaryModel> model{nullptr, nullptr};
  Handle<GranaryPool> pool{nullptr, nullptr};
  Handle<GranaryContext> context{nullptr, nullptr};

  Result<const GranaryPort*> Run(const Tensors& inputs) const {
    if (reset_state != nullptr) GRANARY_TRY(CallModel(reset_state, context.get()));
    const GranaryPort* outputs = nullptr;
    GRANARY_TRY(CallModel(run, context.get(), inputs.views.data(), inputs.views.size(), &outputs));
    return outputs;
  }
};

Result<LoadedModel> LoadedModel::Load(const std::filesystem::path& folder, std::string_view name,
                                      int threads) {
  GRANARY_TRY(CheckModelName(name));
  const std::filesystem::path path = (folder.empty() ? "." : folder) / Format("lib{}.so", name);
  const std::filesystem::path weights = folder / Format("{}.weights", name);
  GRANARY_TRY(CheckArchitecture(path));

  Result<ModelLibrary> opened = ModelLibrary::Open(path.string(), CPrefix(name));
  if (!opened) {
    const std::string_view cause = opened.error().message;
    const bool lacks_extern = cause.contains("undefined symbol");
    return Fail("{}{}", cause, lacks_extern ? "; --library FILE gives the extern functions" : "");
  }

  auto library = std::make_unique<Library>();
  library->code = *std::move(opened);
  const ModelLibrary& code = library->code;
  library->input_at = GRANARY_TRY(code.Find<PortFunction>("input"));
  library->output_at = GRANARY_TRY(code.Find<PortFunction>("output"));
  library->run = GRANARY_TRY(code.Find<decltype(MODEL_run_in_context)>("run_in_context"));
  library->reset_state = code.Find<decltype(MODEL_reset_state)>("reset_state").value_or(nullptr);
  library->model = GRANARY_TRY(
      code.Create<GranaryModel, decltype(MODEL_load)>("load", "unload", weights.c_str()));
  library->pool = GRANARY_TRY(code.Create<GranaryPool, decltype(MODEL_create_pool)>(
      "create_pool", "destroy_pool", threads));
  library->context = GRANARY_TRY(code.Create<GranaryContext, decltype(MODEL_create_context)>(
      "create_context", "destroy_context", library->model.get(), library->pool.get()));
  return LoadedModel(std::move(library));
}

LoadedModel::LoadedModel(std::unique_ptr<Library> library) : library_(std::move(library)) {}
LoadedModel::LoadedModel(LoadedModel&&) noexcept = default;
LoadedModel& LoadedModel::operator=(LoadedModel&&) noexcept = default;
LoadedModel::~LoadedModel() = default;

std::vector<LoadedModel::Port> LoadedModel::Inputs() const {
  return DescribeAll(library_->input_at);
}
std::vector<LoadedModel::Port> LoadedModel::Outputs() const {
  return DescribeAll(library_->output_at);
}

Status LoadedModel::SetSeed(uint64_t seed) {
  // A library that is too old for the function draws no random numbers.
  const auto set_seed = library_->code.Find<decltype(MODEL_set_seed)>("set_seed");
  return set_seed ? CallModel(*set_seed, library_->context.get(), seed) : Status();
}

Result<std::vector<TensorData>> LoadedModel::Run(const std::vector<TensorData>& inputs) {
  const Tensors arguments = GRANARY_TRY(CopyInputs(inputs));
  const GranaryPort* results = GRANARY_TRY(library_->Run(arguments));

  std::vector<TensorData> outputs;
  for (const GranaryPort& port : std::span(results, Outputs().size())) {
    std::string bytes(static_cast<const char*>(port.tensor.data), port.bytes);
    outputs.push_back(
        {FromDlpack(port.tensor.dtype), ShapeOf(port.tensor), SharedBytes::Own(std::move(bytes))});
  }
  return outputs;
}

Result<std::vector<double>> LoadedModel::Time(const std::vector<TensorData>& inputs, int repeats) {
  using Clock = std::chrono::steady_clock;
  const Tensors arguments = GRANARY_TRY(CopyInputs(inputs));
  GRANARY_TRY(library_->Run(arguments));

  std::vector<double> milliseconds;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const Clock::time_point start = Clock::now();
    GRANARY_TRY(library_->Run(arguments));
    milliseconds.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return milliseconds;
}

Result<std::vector<LoadedModel::KernelCall>> LoadedModel::Profile(
    const std::vector<TensorData>& inputs) {
  const Tensors arguments = GRANARY_TRY(CopyInputs(inputs));
  auto* set_profiler =
      GRANARY_TRY(library_->code.Find<decltype(MODEL_set_profiler)>("set_profiler"));
  GranaryProfiler* append = [](void* calls, const GranaryKernelCall* call) {
    static_cast<std::vector<KernelCall>*>(calls)->push_back(
        {call->kernel,
         call->nodes,
         {call->variables, call->variables + call->variable_count},
         static_cast<double>(call->nanoseconds) / 1e6});
  };
  std::vector<KernelCall> calls;
  GRANARY_TRY(CallModel(set_profiler, library_->context.get(), append, &calls));
  const Result<const GranaryPort*> outputs = library_->Run(arguments);
  GRANARY_TRY(CallModel(set_profiler, library_->context.get(), nullptr, nullptr));
  GRANARY_TRY(outputs);
  return calls;
}

}  // namespace granary
