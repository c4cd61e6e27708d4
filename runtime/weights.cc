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

bool IsSame(const auto& left, const auto& right) {
  static_assert(sizeof(left) == sizeof(right));
  return memcmp(&left, &right, sizeof(left)) == 0;
}

const char* TailOf(const char* file, const WeightsPreamble& preamble) {
  return file + WeightsFileBytes(preamble.weights_bytes, preamble.version) - kWeightsChecksumBytes;
}

GranaryStatus CheckPreamble(const ModelTable& table, const WeightsPreamble& preamble, off_t size,
                            const char* path, GranaryError* error) {
  if (size < static_cast<off_t>(sizeof(preamble)) || preamble.magic != kWeightsMagic) {
    constexpr char kLfsPointer[] = "version https://git-lfs";
    if (size >= static_cast<off_t>(sizeof(kLfsPointer)) &&
        memcmp(&preamble, kLfsPointer, sizeof(kLfsPointer) - 1) == 0) {
      return Report(error, GRANARY_BAD_WEIGHTS, "%s: is a Git LFS pointer; run 'git lfs pull'",
                    path);
    }
    return Report(error, GRANARY_BAD_WEIGHTS, "%s: not a Granary weights file", path);
  }
  if (preamble.version < kFirstWeightsVersion || preamble.version > kWeightsVersion) {
    return Report(error, GRANARY_BAD_WEIGHTS, "%s: has format version %ld, expected %ld to %ld",
                  path, preamble.version, kFirstWeightsVersion, kWeightsVersion);
  }
  if (static_cast<size_t>(preamble.weights_bytes) != table.weights_bytes ||
      !IsSame(preamble.fingerprint.layout, table.weights_fingerprint.layout)) {
    return Report(error, GRANARY_BAD_WEIGHTS,
                  "%s: belongs to other code; use the file that was compiled with this library",
                  path);
  }
  if (preamble.version != kFirstWeightsVersion &&
      !IsSame(preamble.fingerprint.wiring, table.weights_fingerprint.wiring)) {
    return Report(error, GRANARY_BAD_WEIGHTS,
                  "%s: belongs to other code, whose inputs, outputs or nodes are in another order "
                  "or connected otherwise; use the file that was compiled with this library",
                  path);
  }
  const off_t expected = WeightsFileBytes(preamble.weights_bytes, preamble.version);
  if (size != expected) {
    return Report(error, GRANARY_BAD_WEIGHTS, "%s: is %s: it has %ld bytes, expected %ld", path,
                  size < expected ? "truncated" : "too long", size, expected);
  }
  return GRANARY_OK;
}

GranaryStatus MapOpenFile(const ModelTable& table, int file, const char* path, Mapping* mapping,
                          GranaryError* error) {
  WeightsPreamble preamble = {};
  const ssize_t count = pread(file, &preamble, sizeof(preamble), 0);
  if (count < 0) return Report(error, GRANARY_BAD_WEIGHTS, "%s: cannot read: %m", path);
  // Not fstat, whose symbol differs between versions of glibc.
  const off_t size = lseek(file, 0, SEEK_END);
  GRANARY_RETURN_FAILURE(CheckPreamble(table, preamble, size, path, error));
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

// Copies `count` elements of `size` bytes to every `step`th place.
void Spread(const char* from, int64_t count, int64_t size, int64_t step, char* into) {
  if (step == 1) {
    memcpy(into, from, count * size);
    return;
  }
  for (int64_t byte = 0; byte < size; ++byte) {
    for (int64_t i = 0; i < count; ++i) into[(i * step * size) + byte] = from[(i * size) + byte];
  }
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

GranaryStatus CheckWeights(const ModelTable& table, const void* bytes, size_t size,
                           GranaryError* error) {
  constexpr uintptr_t kAlignment = 64;
  if (bytes == nullptr || reinterpret_cast<uintptr_t>(bytes) % kAlignment != 0) {
    return Report(error, GRANARY_BAD_ARGUMENT, "the weights are null, or not aligned to 64 bytes");
  }
  return CheckPreamble(table, *static_cast<const WeightsPreamble*>(bytes), static_cast<off_t>(size),
                       "the weights in memory", error);
}

WeightsStamp StampOf(const char* file) {
  WeightsStamp stamp = {};
  memcpy(&stamp.preamble, file, sizeof(stamp.preamble));
  memcpy(stamp.tail, TailOf(file, stamp.preamble), sizeof(stamp.tail));
  return stamp;
}

GranaryStatus CheckUnchanged(const char* file, const WeightsStamp& stamp, GranaryError* error) {
  // The preamble is compared first, because another file may be too short to have this tail.
  if (memcmp(file, &stamp.preamble, sizeof(stamp.preamble)) == 0 &&
      memcmp(TailOf(file, stamp.preamble), stamp.tail, sizeof(stamp.tail)) == 0) {
    return GRANARY_OK;
  }
  return Report(error, GRANARY_BAD_WEIGHTS,
                "the weights file was overwritten after it was loaded, so load it again; a file "
                "that is replaced by a rename stays usable");
}

void Pack(const Packing& packing, const char* from, char* into) {
  // A band of rows fills whole pages of a panel at once, and its source stays in the cache.
  constexpr int64_t kBandRows = 32;
  const auto [size, matrices, rows, columns, width, interleave] = packing;
  const auto padded_rows = static_cast<int64_t>(RoundUp(rows, interleave));
  for (int64_t band = 0; band < matrices * rows; band += kBandRows) {
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t count = columns - column < width ? columns - column : width;
      for (int64_t line = band; line < band + kBandRows && line < matrices * rows; ++line) {
        const int64_t row = (line / rows * padded_rows) + (line % rows);
        const int64_t place = (column * matrices * padded_rows) +
                              ((row - (row % interleave)) * width) + (row % interleave);
        Spread(from + (((line * columns) + column) * size), count, size, interleave,
               into + (place * size));
      }
    }
  }
}

}  // namespace granary::runtime
