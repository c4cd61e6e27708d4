// The header of a weights file, which the compiler writes and the runtime checks.
#pragma once

#include <stdint.h>

namespace granary::runtime {

// The largest page of any target, so that the weights start on a page wherever they are mapped.
inline constexpr int64_t kWeightsHeaderBytes = int64_t{64} * 1024;
inline constexpr uint64_t kWeightsMagic = 0x00'59'52'41'4E'41'52'47;  // "GRANARY\0"
inline constexpr int64_t kWeightsVersion = 1;

// Little-endian. Zeros fill the rest of the header.
struct WeightsPreamble {
  uint64_t magic;
  int64_t version;
  int64_t weights_bytes;  // After the header.
  uint8_t fingerprint[32];
};

}  // namespace granary::runtime
