#include "compiler/kernel_object.h"

#include "support/fields.h"

namespace granary {

std::string Encode(const KernelObject& kernel) {
  return EncodeFields({kernel.symbol, std::to_string(kernel.scratch_bytes),
                       std::to_string(kernel.thread_scratch_bytes), kernel.object});
}

Result<KernelObject> DecodeKernelObject(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes, 4));
  return KernelObject{.symbol = std::string(fields[0]),
                      .scratch_bytes = GRANARY_TRY(DecodeInteger(fields[1])),
                      .thread_scratch_bytes = GRANARY_TRY(DecodeInteger(fields[2])),
                      .object = std::string(fields[3])};
}

}  // namespace granary
