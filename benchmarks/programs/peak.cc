// Prints one core's peak AVX2 throughput in GFLOP/s, from a loop of only independent FMAs.

#include <immintrin.h>

#include <chrono>
#include <cstdint>
#include <print>

int main() {
  constexpr int kChains = 12;  // This exceeds an FMA's latency times the number of FMA units.
  constexpr int64_t kSteps = 50'000'000;
  constexpr int kOperations = 2 * 8;
  __m256 sums[kChains] = {};
  __m256 factor = _mm256_set1_ps(1e-3F);
  const auto start = std::chrono::steady_clock::now();
  for (int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll kChains
    for (__m256& sum : sums) asm volatile("vfmadd231ps %1, %1, %0" : "+x"(sum) : "x"(factor));
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::println("{}", static_cast<double>(kSteps * kChains * kOperations) / time.count());
}
