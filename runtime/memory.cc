#include "runtime/memory.h"

#include <string.h>
#include <sys/mman.h>

#include "runtime/plan_types.h"
#include "runtime/report.h"

namespace granary::runtime {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

void Unmap(Mapping mapping) {
  if (mapping.start != nullptr) munmap(mapping.start, mapping.size);
}

GranaryStatus Allocate(AllocationLayout layout, Mapping* mapping, char** start,
                       GranaryError* error) {
  // The kernel backs only whole, aligned 2 MiB ranges with huge pages, so a large mapping has slack
  // for alignment. The slack is never touched, so it costs nothing.
  const bool is_big = layout.size >= kHugePage / 2;
  const size_t used = is_big ? RoundUp(layout.size, kHugePage) : layout.size;
  const size_t size = is_big ? used + kHugePage : used;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return Report(error, GRANARY_OUT_OF_RESOURCES, "cannot allocate %zu bytes: %m", layout.size);
  }
  *mapping = {static_cast<char*>(memory), size};
  *start = mapping->start;
  if (is_big) {
    const auto address = reinterpret_cast<uintptr_t>(memory);
    *start += RoundUp(address, kHugePage) - address;
    madvise(*start, used, MADV_HUGEPAGE);  // Only advice: small pages work too.
  }
  return GRANARY_OK;
}

GranaryStatus ChooseCapacity(const MemoryBlock& block, int64_t bytes, const char* user,
                             int64_t* capacity, GranaryError* error) {
  if (bytes > kMaxBytes) {
    return Report(error, GRANARY_OUT_OF_RESOURCES, "cannot allocate %ld bytes for %s", bytes, user);
  }
  // Geometric growth keeps moves rare when a size rises a little in each run, as a decoder's does.
  const int64_t roomy = block.capacity + (block.capacity / 2);
  *capacity = static_cast<int64_t>(RoundUp(bytes < roomy ? roomy : bytes, kPageBytes));
  return GRANARY_OK;
}

GranaryStatus Enlarge(MemoryBlock& block, int64_t bytes, Contents contents, const char* user,
                      GranaryError* error) {
  MemoryBlock larger = {};
  GRANARY_RETURN_FAILURE(ChooseCapacity(block, bytes, user, &larger.capacity, error));
  if (GranaryError cause; Allocate({static_cast<size_t>(larger.capacity)}, &larger.mapping,
                                   &larger.start, &cause) != GRANARY_OK) {
    return Report(error, GRANARY_OUT_OF_RESOURCES, "%.300s: %s", user, cause.message);
  }
  if (contents == Contents::kKept && block.capacity > 0) {
    memcpy(larger.start, block.start, block.capacity);
  }
  Unmap(block.mapping);
  block = larger;
  return GRANARY_OK;
}

}  // namespace granary::runtime
