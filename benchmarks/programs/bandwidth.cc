// Prints the rate in GB/s at which some threads read a buffer far larger than the caches. It is the
// best of several ways to read, since processors differ in how many streams and prefetches they
// like. Usage: bandwidth MEGABYTES THREADS

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using Word [[gnu::vector_size(32)]] = uint64_t;

struct Line {
  Word low;
  Word high;
};

// With a `lead` above 0, it prefetches so many lines ahead.
void Read(std::span<const Line> lines, size_t streams, size_t lead) {
  const size_t length = (lines.size() / streams) - lead;
  Word low = {};
  Word high = {};
  for (size_t i = 0; i < length; ++i) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const size_t at = (stream * length) + i;
      if (lead > 0) __builtin_prefetch(&lines[at + lead]);
      low ^= lines[at].low;
      high ^= lines[at].high;
    }
  }
  asm volatile("" : : "x"(low ^ high));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t bytes = std::stoul(argv[1]) << 20;
  const size_t threads = std::stoul(argv[2]);
  constexpr size_t kHugePage = size_t{2} << 20;
  void* memory = std::aligned_alloc(kHugePage, bytes);
  madvise(memory, bytes, MADV_HUGEPAGE);
  std::memset(memory, 1, bytes);
  const std::span lines(static_cast<const Line*>(memory), bytes / sizeof(Line));

  double best = 0;
  for (const auto& [streams, lead] : {std::pair(1, 0), {2, 0}, {4, 0}, {1, 32}, {4, 16}}) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> readers;
    const size_t share = lines.size() / threads;
    readers.reserve(threads);
    for (size_t i = 0; i < threads; ++i)
      readers.emplace_back(Read, lines.subspan(i * share, share), streams, lead);
    readers.clear();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(bytes) / time.count());
  }
  std::cout << best << "\n";
  std::free(memory);
}
