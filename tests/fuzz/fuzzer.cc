// libFuzzer's entry, for the target that $FUZZ_TARGET names. tests/checks/fuzz_parsers runs it.

#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const granary::FuzzTarget target = granary::FuzzTargets().at(std::getenv("FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
