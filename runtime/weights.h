// Checks that a weights file belongs to a model's code, maps it, and notices if it is overwritten.
// It also packs the weights that a file holds in row-major order for several CPU levels.
#pragma once

#include "runtime/memory.h"
#include "runtime/model_table.h"
#include "runtime/weights_format.h"

namespace granary::runtime {

// Checks the file's version, fingerprint and size, but not its checksum, and maps it read-only from
// its header on. The caller must Unmap it.
GranaryStatus MapWeights(const ModelTable& table, const char* path, Mapping* mapping,
                         GranaryError* error);

// Makes the same checks on a file that the caller has in memory, which must be aligned to 64 bytes.
GranaryStatus CheckWeights(const ModelTable& table, const void* bytes, size_t size,
                           GranaryError* error);

// A mapping changes when its file is overwritten in place. A copy of the file's two ends detects
// that without a system call, because they hold the fingerprint and the checksum.
struct WeightsStamp {
  WeightsPreamble preamble;
  char tail[kWeightsChecksumBytes];
};

// `file` points at the header of weights that have passed one of the checks above.
WeightsStamp StampOf(const char* file);
// Fails if the file no longer has the stamp.
GranaryStatus CheckUnchanged(const char* file, const WeightsStamp& stamp, GranaryError* error);

// The values of a kPack step.
struct Packing {
  int64_t element_bytes;
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t width;
  int64_t interleave;
};

// Writes no padding, so `into` must hold zeros.
void Pack(const Packing& packing, const char* from, char* into);

}  // namespace granary::runtime
