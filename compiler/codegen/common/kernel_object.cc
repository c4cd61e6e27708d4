#include "compiler/codegen/common/kernel_object.h"

#include <array>

#include "ir/expr/text.h"
#include "support/fields.h"

namespace granary {
namespace {

constexpr size_t kFieldsBeforeLaunches = 4;

Result<std::vector<Expr>> DecodeIntegers(std::string_view text, size_t count) {
  TokenReader reader(text);
  std::vector<Expr> integers = GRANARY_TRY(ReadIntegers(reader));
  if (integers.size() != count) return Fail("expected {} integers, not {}", count, integers.size());
  return integers;
}

std::string Encode(const Launch& launch) {
  const std::array<Expr, 5> numbers{launch.blocks, launch.threads, launch.block_bytes,
                                    launch.registers, launch.spilled_bytes};
  return EncodeFields({launch.entry, Print(numbers)});
}

Result<Launch> DecodeLaunch(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes, 2));
  const std::vector<Expr> numbers = GRANARY_TRY(DecodeIntegers(fields[1], 5));
  const auto constant = [&](size_t index) { return numbers[index].AsInteger().value_or(0); };
  return Launch{
      std::string(fields[0]), numbers[0], constant(1), constant(2), constant(3), constant(4)};
}

}  // namespace

std::string Encode(const KernelObject& kernel) {
  std::string bytes = EncodeFields(
      {kernel.symbol, Print(std::array{kernel.scratch_bytes, kernel.thread_scratch_bytes}),
       kernel.object, kernel.ptx});
  for (const Launch& launch : kernel.launches) bytes += EncodeFields({Encode(launch)});
  return bytes;
}

Result<KernelObject> DecodeKernelObject(std::string_view bytes) {
  const std::vector<std::string_view> fields = GRANARY_TRY(DecodeFields(bytes));
  if (fields.size() < kFieldsBeforeLaunches) return Fail("a kernel's code is malformed");
  const std::vector<Expr> scratch = GRANARY_TRY(DecodeIntegers(fields[1], 2));
  KernelObject kernel{.symbol = std::string(fields[0]),
                      .scratch_bytes = scratch[0],
                      .thread_scratch_bytes = scratch[1],
                      .object = std::string(fields[2]),
                      .ptx = std::string(fields[3])};
  for (size_t i = kFieldsBeforeLaunches; i < fields.size(); ++i)
    kernel.launches.push_back(GRANARY_TRY(DecodeLaunch(fields[i])));
  return kernel;
}

}  // namespace granary
