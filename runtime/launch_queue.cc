#include "runtime/launch_queue.h"

#include <string.h>

#include "runtime/report.h"

namespace granary::runtime {
namespace {

constexpr char kUser[] = "a batch of launches";
constexpr CudaDriver::Result kSuccess = CudaDriver::kSuccess;

}  // namespace

size_t LaunchQueue::BytesFor(const ModelTable& table) {
  return (table.gpu.launches.size * sizeof(Graph)) +
         ((table.argument_count + table.variable_count + 1) * sizeof(void*));
}

LaunchQueue::LaunchQueue(const GpuModel& model, char* memory)
    : model_(&model),
      graphs_(reinterpret_cast<Graph*>(memory)),
      parameters_(reinterpret_cast<void**>(graphs_ + model.table->launches.size)) {}

void LaunchQueue::Destroy() {
  for (size_t i = 0; i < model_->table->launches.size; ++i) {
    Discard(graphs_[i]);
    Unmap(graphs_[i].batch.entries.mapping);
  }
  Unmap(pending_.entries.mapping);
}

GranaryStatus LaunchQueue::Push(size_t launch, int64_t blocks, List<void*> buffers,
                                List<int64_t> variables, GranaryFault* fault, GranaryError* error) {
  const Entry entry = {launch, buffers.size + variables.size + 1, nullptr, blocks};
  const size_t end = pending_.bytes + entry.Bytes();
  GRANARY_RETURN_FAILURE(
      Reserve(pending_.entries, static_cast<int64_t>(end), Contents::kKept, kUser, error));
  pending_.At(pending_.bytes) = entry;
  auto* word = reinterpret_cast<uint64_t*>(&pending_.At(pending_.bytes) + 1);
  for (void* buffer : buffers) *word++ = reinterpret_cast<uintptr_t>(buffer);
  for (const int64_t variable : variables) *word++ = variable;
  *word = reinterpret_cast<uintptr_t>(fault);
  pending_.bytes = end;
  return GRANARY_OK;
}

GranaryStatus LaunchQueue::Flush(Handle stream, GranaryError* error) {
  if (pending_.bytes == 0) return GRANARY_OK;
  const CudaDriver& driver = model_->driver;
  const Entry& first = pending_.At(0);
  Graph& graph = graphs_[first.launch];
  const GranaryStatus status =
      first.Bytes() < pending_.bytes && Prepare(graph)
          ? driver.Check(driver.launch_graph(graph.executable, stream), "launch a graph", error)
          : LaunchEach(stream, error);
  pending_.bytes = 0;
  return status;
}

uint64_t LaunchQueue::Batch::Signature() const {
  constexpr uint64_t kOddMultiplier = 0x9e37'79b9'7f4a'7c15;
  uint64_t hash = 1;
  for (size_t at = 0; at < bytes; at += At(at).Bytes())
    hash = (hash + At(at).launch) * kOddMultiplier;
  return hash;
}

// Building a graph costs more than launching its kernels, so it waits until a batch comes twice in
// a row. Then a prompt's batch does not displace that of the steps after it.
bool LaunchQueue::Prepare(Graph& graph) {
  const uint64_t last_miss = graph.last_miss;
  const bool is_hit = graph.executable != nullptr && HasSameLaunches(graph.batch);
  graph.last_miss = is_hit ? 0 : pending_.Signature();
  if (!is_hit && graph.last_miss != last_miss) return false;
  if (is_hit ? Update(graph) : Build(graph)) return true;
  Discard(graph);
  return false;
}

bool LaunchQueue::HasSameLaunches(const Batch& batch) const {
  if (batch.bytes != pending_.bytes) return false;
  for (size_t at = 0; at < batch.bytes; at += batch.At(at).Bytes()) {
    if (batch.At(at).launch != pending_.At(at).launch) return false;
  }
  return true;
}

bool LaunchQueue::Build(Graph& graph) {
  const CudaDriver& driver = model_->driver;
  Discard(graph);
  Batch& batch = graph.batch;
  Handle made = nullptr;
  if (Reserve(batch.entries, static_cast<int64_t>(pending_.bytes), Contents::kLost, kUser,
              nullptr) != GRANARY_OK ||
      driver.create_graph(&made, 0) != kSuccess) {
    return false;
  }
  graph.description = made;
  batch.bytes = pending_.bytes;
  memcpy(batch.entries.start, pending_.entries.start, batch.bytes);
  const Handle* previous = nullptr;
  for (size_t at = 0; at < batch.bytes; at += batch.At(at).Bytes()) {
    Entry& entry = batch.At(at);
    const CudaDriver::KernelNode node = Describe(entry);
    if (driver.add_kernel_node(&entry.node, graph.description, previous, at == 0 ? 0 : 1, &node) !=
        kSuccess) {
      return false;
    }
    previous = &entry.node;
  }
  if (driver.instantiate(&made, graph.description, 0) != kSuccess) return false;
  graph.executable = made;
  return true;
}

bool LaunchQueue::Update(Graph& graph) {
  for (size_t at = 0; at < pending_.bytes; at += pending_.At(at).Bytes()) {
    Entry& known = graph.batch.At(at);
    Entry& wanted = pending_.At(at);
    wanted.node = known.node;
    if (memcmp(&known, &wanted, known.Bytes()) == 0) continue;
    memcpy(&known, &wanted, known.Bytes());
    const CudaDriver::KernelNode node = Describe(known);
    if (model_->driver.update_kernel_node(graph.executable, known.node, &node) != kSuccess)
      return false;
  }
  return true;
}

void LaunchQueue::Discard(Graph& graph) const {
  if (graph.executable != nullptr) model_->driver.destroy_executable(graph.executable);
  if (graph.description != nullptr) model_->driver.destroy_graph(graph.description);
  graph.executable = graph.description = nullptr;
}

GranaryStatus LaunchQueue::LaunchEach(Handle stream, GranaryError* error) {
  const CudaDriver& driver = model_->driver;
  for (size_t at = 0; at < pending_.bytes; at += pending_.At(at).Bytes()) {
    const CudaDriver::KernelNode node = Describe(pending_.At(at));
    GRANARY_RETURN_FAILURE(
        driver.Check(driver.launch(node.function, node.grid[0], 1, 1, node.block[0], 1, 1,
                                   node.shared_bytes, stream, node.parameters, nullptr),
                     "launch a kernel", error));
  }
  return GRANARY_OK;
}

CudaDriver::KernelNode LaunchQueue::Describe(Entry& entry) {
  auto* words = reinterpret_cast<uint64_t*>(&entry + 1);
  for (size_t i = 0; i < entry.parameter_count; ++i) parameters_[i] = &words[i];
  const size_t number = model_->table->launches[entry.launch].function;
  const GpuFunction& function = model_->table->functions[number];
  return {.function = model_->functions[number],
          .grid = {static_cast<unsigned>(entry.blocks), 1, 1},
          .block = {static_cast<unsigned>(function.threads), 1, 1},
          .shared_bytes = static_cast<unsigned>(function.shared_bytes),
          .parameters = parameters_,
          .extra = nullptr};
}

}  // namespace granary::runtime
