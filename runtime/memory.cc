#include "runtime/memory.h"

#include <stdint.h>
#include <sys/mman.h>

#include "runtime/report.h"

namespace granary::runtime {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

}  // namespace

void Unmap(Mapping mapping) {
  if (mapping.start != nullptr) munmap(mapping.start, mapping.size);
}

GranaryStatus Allocate(Layout layout, Mapping* mapping, char** start, GranaryError* error) {
  // Only whole, aligned huge pages can be huge. The slack is never touched, so it costs nothing.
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

}  // namespace granary::runtime
