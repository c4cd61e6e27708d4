// Counts what a GPU kernel's accesses cost its memory, so that tests can tell whether a schedule
// coalesces. A *request* is one load or store of one warp. Global memory serves it in whole sectors
// of 32 bytes, and shared memory in passes that each take one word from each of 32 banks. No cache
// is modelled.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "ir/loops/loops.h"

namespace granary {

struct Traffic {
  int64_t used_bytes = 0;   // The distinct bytes that each request to global memory names.
  int64_t moved_bytes = 0;  // The bytes in those requests' sectors.
  int64_t shared_passes = 0;
  int64_t bank_conflicts = 0;  // How many of those passes only a conflict makes necessary.
};

// The interpreter runs one thread after another, so this gathers their accesses into requests.
class TrafficCounter {
 public:
  explicit TrafficCounter(Traffic& totals) : totals_(totals) {}

  // Returns a number for one load or store in the code.
  int64_t NewSite() { return site_count_++; }
  // Notes an access to `bytes` bytes at the offset `address` in a buffer. Registers cost nothing.
  void Note(int64_t site, Memory memory, int32_t thread, int64_t address, int64_t bytes);
  // Counts the requests, once all threads have run a statement.
  void Flush();

  // The counters of the loops around the current access, other than a vector loop. The lanes of
  // that make one access wherever they are adjacent and aligned in every thread.
  std::vector<int64_t> iteration;

 private:
  struct Accesses {
    Memory memory;
    int64_t bytes;
    std::map<int32_t, std::vector<int64_t>> addresses;  // By thread, one for each vector lane.
  };

  Traffic& totals_;
  int64_t site_count_ = 0;
  // The key is the site, the warp and the iteration.
  std::map<std::tuple<int64_t, int64_t, std::vector<int64_t>>, Accesses> pending_;
};

}  // namespace granary
