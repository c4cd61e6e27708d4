#include "runtime/block.h"

#include <string.h>

#include "runtime/model_table.h"
#include "runtime/report.h"

namespace granary::runtime {

GranaryStatus ChooseCapacity(const Block& block, int64_t bytes, const char* user, int64_t* capacity,
                             GranaryError* error) {
  if (bytes > kMaxBytes) {
    return Report(error, GRANARY_OUT_OF_RESOURCES, "cannot allocate %ld bytes for %s", bytes, user);
  }
  // Sizes that creep up, as a decoder's do, then move the block only now and then.
  const int64_t roomy = block.capacity + (block.capacity / 2);
  *capacity = static_cast<int64_t>(RoundUp(bytes < roomy ? roomy : bytes, kPageBytes));
  return GRANARY_OK;
}

GranaryStatus Enlarge(Block& block, int64_t bytes, Contents contents, const char* user,
                      GranaryError* error) {
  Block larger = {};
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
