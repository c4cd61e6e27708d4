// Maps a weights file, once it is known to be whole and to suit the code.
#pragma once

#include "runtime/memory.h"
#include "runtime/model_table.h"

namespace granary::runtime {

// The mapping is read-only and starts with the header.
GranaryStatus MapWeights(const ModelTable& table, const char* path, Mapping* mapping,
                         GranaryError* error);

// For the bytes of such a file that a caller has in memory.
GranaryStatus CheckWeights(const ModelTable& table, const void* bytes, size_t size,
                           GranaryError* error);

}  // namespace granary::runtime
