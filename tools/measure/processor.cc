#include "tools/measure/processor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <ranges>

#include "ir/expr/arithmetic.h"
#include "runtime/thread_pool.h"
#include "tools/measure/synthetic_inputs.h"

namespace granary {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kHugePageBytes = int64_t{2} << 20;
// A cycle of this length already exceeds every cache.
constexpr int64_t kMaxCycleBytes = int64_t{512} << 20;
constexpr int64_t kMaxWarmedBytes = int64_t{48} << 20;
// A model computes values smaller than this on one thread.
constexpr int64_t kMinParallelBytes = int64_t{16} << 10;

std::string CpuField(std::string_view field) {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const size_t mark = line.find(": ");
    if (mark != line.npos && line.substr(0, line.find('\t')) == field) return line.substr(mark + 2);
  }
  return "unknown";
}

// Virtual machines give several generations one name.
std::string CpuName() {
  return Format("{}, family {} model {}", CpuField("model name"), CpuField("cpu family"),
                CpuField("model"));
}

void RewriteLines(GranaryFrame* frame, void*, int64_t begin, int64_t end) {
  auto* bytes = static_cast<volatile char*>(frame->scratch);
  for (int64_t line = begin; line < end; ++line) {
    const char same = bytes[line * kLineBytes];
    bytes[line * kLineBytes] = same;
  }
}

}  // namespace

Result<std::unique_ptr<Processor>> Processor::Open(bool is_gpu) {
  auto processor = std::make_unique<Processor>();
  if (is_gpu) processor->gpu_ = GRANARY_TRY(Gpu::Open());
  processor->name_ = is_gpu ? GRANARY_TRY(processor->gpu_->Name()) : CpuName();
  return processor;
}

Result<SharedHandle> Processor::Upload(std::string_view bytes) const {
  if (gpu_) return GRANARY_TRY(gpu_->Upload({DType::kU8, {}, {bytes}})).memory;
  const int64_t unit = std::ssize(bytes) >= kHugePageBytes / 8 ? kHugePageBytes : kLineBytes;
  const int64_t size = CeilQuotient(std::ssize(bytes) + 1, unit) * unit;
  SharedHandle memory(std::aligned_alloc(unit, size), std::free);
  if (!memory) return Fail("cannot allocate {} bytes", size);
  if (unit == kHugePageBytes) madvise(memory.get(), size, MADV_HUGEPAGE);
  std::ranges::copy(bytes, static_cast<char*>(memory.get()));
  return memory;
}

Result<std::string> Processor::Download(const SharedHandle& memory, size_t bytes) const {
  if (!gpu_) return std::string(static_cast<const char*>(memory.get()), bytes);
  return std::string(GRANARY_TRY(gpu_->Download({DType::kU8, {}, bytes, memory})).bytes.view);
}

Result<void*> Processor::ColdWeights(DType dtype, int64_t bytes, int64_t cycle_bytes) {
  bytes = CeilQuotient(bytes + 1, kLineBytes) * kLineBytes;
  const int64_t cycle =
      CeilQuotient(std::min(cycle_bytes, kMaxCycleBytes), kLineBytes) * kLineBytes;
  WeightRing& ring = rings_[dtype];
  if (ring.bytes < cycle + bytes) {
    // With room to spare, because the next kernel's weights may be a little larger.
    const int64_t size = cycle + (2 * bytes);
    ring = {};
    ring = {GRANARY_TRY(Upload(SyntheticElements(dtype, size, 0, WideIntegers::kOnes))), size};
  }
  if (ring.next + (bytes / 2) > cycle || ring.next + bytes > ring.bytes) ring.next = 0;
  return static_cast<char*>(ring.memory.get()) + std::exchange(ring.next, ring.next + bytes);
}

void Processor::WarmWeights(int64_t cycle_bytes) const {
  if (gpu_ || cycle_bytes > kMaxWarmedBytes) return;
  for (const WeightRing& ring : std::views::values(rings_)) {
    const auto* bytes = static_cast<const volatile char*>(ring.memory.get());
    const int64_t cycle = std::min(cycle_bytes, ring.bytes);
    for (const auto& [begin, end] :
         {std::pair(ring.next, cycle), {0, std::min(ring.next, cycle)}}) {
      for (int64_t at = begin; at < end; at += kLineBytes) std::ignore = char{bytes[at]};
    }
  }
}

void Processor::Rewrite(void* memory, int64_t bytes, GranaryPool* pool) const {
  if (gpu_) return;
  GranaryFrame frame{.scratch = memory};
  const int64_t lines = CeilQuotient(bytes, kLineBytes);
  if (bytes < kMinParallelBytes) return RewriteLines(&frame, nullptr, 0, lines);
  pool->run(pool, {&frame, RewriteLines, lines});
}

}  // namespace granary
