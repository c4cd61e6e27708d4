#include "compiler/kernel_object.h"

#include <array>

#include "ir/expr/text.h"
#include "support/fields.h"

namespace granary {

std::string Encode(const KernelObject& kernel) {
  return EncodeFields({kernel.symbol,
                       Print(std::array{kernel.scratch_bytes, kernel.thread_scratch_bytes}),
                       kernel.object});
}

Result<KernelObject> DecodeKernelObject(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes, 3));
  Reader reader(fields[1]);
  const std::vector<Expr> scratch = GRANARY_TRY(ReadIntegers(reader));
  if (scratch.size() != 2) return Fail("a kernel has two sizes of scratch");
  return KernelObject{.symbol = std::string(fields[0]),
                      .scratch_bytes = scratch[0],
                      .thread_scratch_bytes = scratch[1],
                      .object = std::string(fields[2])};
}

}  // namespace granary
