// The parts of a weights file, which the compiler writes and the runtime checks: a header, the
// weights, and a checksum of both.
#pragma once

#include <stdint.h>

namespace granary::runtime {

// The largest page of any target, so that the weights start on a page wherever they are mapped.
inline constexpr int64_t kWeightsHeaderBytes = int64_t{64} * 1024;
inline constexpr int64_t kWeightsChecksumBytes = 16;
inline constexpr uint64_t kWeightsMagic = 0x00'59'52'41'4E'41'52'47;  // "GRANARY\0"
inline constexpr int64_t kWeightsVersion = 2;
// A file of this version has no checksum, and its `wiring` digest is zeros.
inline constexpr int64_t kFirstWeightsVersion = 1;

// Two digests that identify the code that a file belongs to. They leave out the weights' values, so
// that retraining changes no library.
struct WeightsFingerprint {
  uint8_t layout[32];  // Which kernels run, and how each weight is stored.
  uint8_t wiring[32];  // What each step reads and writes.
};

// The start of the header, in little-endian order. Zeros fill the rest.
struct WeightsPreamble {
  uint64_t magic;
  int64_t version;
  int64_t weights_bytes;  // Between the header and the checksum.
  WeightsFingerprint fingerprint;
};

constexpr int64_t WeightsFileBytes(int64_t weights_bytes, int64_t version = kWeightsVersion) {
  return kWeightsHeaderBytes + weights_bytes +
         (version == kFirstWeightsVersion ? 0 : kWeightsChecksumBytes);
}

}  // namespace granary::runtime
