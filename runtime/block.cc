#include "runtime/block.h"

#include <string.h>

#include "runtime/model_table.h"
#include "runtime/report.h"

namespace granary::runtime {

GranaryStatus Enlarge(Block& block, int64_t bytes, Contents contents, const char* user,
                      GranaryError* error) {
  if (bytes > kMaxBytes) {
    return Report(error, GRANARY_OUT_OF_RESOURCES, "cannot allocate %ld bytes for %s", bytes, user);
  }
  // Sizes that creep up, as a decoder's do, then move the block only now and then.
  const int64_t roomy = block.capacity + (block.capacity / 2);
  const size_t capacity = RoundUp(bytes < roomy ? roomy : bytes, kPageBytes);
  Block larger = {.mapping = {}, .start = nullptr, .capacity = static_cast<int64_t>(capacity)};
  if (GranaryError cause;
      Allocate({capacity}, &larger.mapping, &larger.start, &cause) != GRANARY_OK) {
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
