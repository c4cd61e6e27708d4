#include "runtime/weights.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/report.h"
#include "runtime/weights_format.h"

namespace granary::runtime {
namespace {

// Messages show the end of a long path, so that the cause always fits.
const char* Shortened(const char* path) {
  constexpr size_t kMaxShown = 300;
  const size_t length = strlen(path);
  return length > kMaxShown ? path + (length - kMaxShown) : path;
}

GranaryStatus MapOpenFile(const ModelTable& table, int file, const char* path, Mapping* mapping,
                          GranaryError* error) {
  WeightsPreamble preamble = {};
  const ssize_t count = pread(file, &preamble, sizeof(preamble), 0);
  if (count < 0) return Report(error, GRANARY_BAD_WEIGHTS, "%s: cannot read: %m", path);
  if (count != sizeof(preamble) || preamble.magic != kWeightsMagic) {
    return Report(error, GRANARY_BAD_WEIGHTS, "%s: not a Granary weights file", path);
  }
  if (preamble.version != kWeightsVersion) {
    return Report(error, GRANARY_BAD_WEIGHTS, "%s: has format version %ld, expected %ld", path,
                  preamble.version, kWeightsVersion);
  }
  if (static_cast<size_t>(preamble.weights_bytes) != table.weights_bytes ||
      memcmp(preamble.fingerprint, table.weights_fingerprint, sizeof(preamble.fingerprint)) != 0) {
    return Report(error, GRANARY_BAD_WEIGHTS,
                  "%s: belongs to other code; use the file that was compiled with this library",
                  path);
  }
  // Not fstat, whose symbol differs between versions of glibc.
  const off_t size = lseek(file, 0, SEEK_END);
  const off_t expected = kWeightsHeaderBytes + preamble.weights_bytes;
  if (size != expected) {
    return Report(error, GRANARY_BAD_WEIGHTS, "%s: is %s: it has %ld bytes, expected %ld", path,
                  size < expected ? "truncated" : "too long", size, expected);
  }
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) {
    return Report(error, GRANARY_OUT_OF_RESOURCES, "%s: cannot map: %m", path);
  }
  // Where the file system allows, this reads and maps the file a huge page at a time. Nothing is
  // read ahead of its use, because a run touches only a few rows of an embedding table.
  madvise(start, size, MADV_HUGEPAGE);
  *mapping = {static_cast<char*>(start), static_cast<size_t>(size)};
  return GRANARY_OK;
}

}  // namespace

GranaryStatus MapWeights(const ModelTable& table, const char* path, Mapping* mapping,
                         GranaryError* error) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return Report(error, GRANARY_BAD_WEIGHTS, "%s: cannot open: %m", Shortened(path));
  const GranaryStatus status = MapOpenFile(table, file, Shortened(path), mapping, error);
  close(file);
  return status;
}

}  // namespace granary::runtime
