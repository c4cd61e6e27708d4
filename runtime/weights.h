// Maps a weights file, once it is known to be whole and to suit the code.
#pragma once

#include "runtime/memory.h"
#include "runtime/model_table.h"
#include "runtime/weights_format.h"

namespace granary::runtime {

// The mapping is read-only and starts with the header.
GranaryStatus MapWeights(const ModelTable& table, const char* path, Mapping* mapping,
                         GranaryError* error);

// For the bytes of such a file that a caller has in memory.
GranaryStatus CheckWeights(const ModelTable& table, const void* bytes, size_t size,
                           GranaryError* error);

// A mapping shows whatever is later copied over its file. The two ends of the file tell that
// without a system call, because one is the fingerprint and the other the checksum.
struct WeightsStamp {
  WeightsPreamble preamble;
  char tail[kWeightsChecksumBytes];
};

// `file` points at the header of weights that have passed one of the checks above.
WeightsStamp StampOf(const char* file);
GranaryStatus CheckUnchanged(const char* file, const WeightsStamp& stamp, GranaryError* error);

}  // namespace granary::runtime
