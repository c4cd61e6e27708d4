#include "ir/loops/traffic.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <utility>

namespace granary {
namespace {

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kBanks = 32;
constexpr int64_t kWordBytes = 4;
constexpr int64_t kMaxVectorLanes = 4;

// The address that each active lane of a warp gives.
using Request = std::map<int64_t, int64_t>;

bool FormsVectors(const std::vector<int64_t>& addresses, int64_t bytes, int64_t lanes) {
  for (int64_t i = 0; i < std::ssize(addresses); ++i) {
    const int64_t first = addresses[i - (i % lanes)];
    if (first % (lanes * bytes) != 0 || addresses[i] != first + (i % lanes * bytes)) return false;
  }
  return std::ssize(addresses) % lanes == 0;
}

void CountGlobal(const Request& request, int64_t bytes, Traffic& totals) {
  std::set<int64_t> addresses;
  std::set<int64_t> sectors;
  for (const auto& [lane, address] : request) {
    addresses.insert(address);
    sectors.insert(address / kSectorBytes);
  }
  totals.used_bytes += std::ssize(addresses) * bytes;
  totals.moved_bytes += std::ssize(sectors) * kSectorBytes;
}

// Accesses that are wider than a word are served a half or a quarter of a warp at a time.
void CountShared(const Request& request, int64_t bytes, Traffic& totals) {
  const int64_t words = std::max<int64_t>(bytes / kWordBytes, 1);
  std::map<int64_t, std::set<int64_t>> phases;
  for (const auto& [lane, address] : request) {
    for (int64_t word = 0; word < words; ++word)
      phases[lane * words / kBanks].insert((address / kWordBytes) + word);
  }
  for (const auto& [phase, wanted] : phases) {
    std::array<int64_t, kBanks> in_bank{};
    for (const int64_t word : wanted) ++in_bank[word % kBanks];
    totals.shared_passes += std::ranges::max(in_bank);
    totals.bank_conflicts += std::ranges::max(in_bank) - 1;
  }
}

}  // namespace

void TrafficCounter::Note(int64_t site, Memory memory, int32_t thread, int64_t address,
                          int64_t bytes) {
  if (memory == Memory::kRegisters) return;
  const auto entry = pending_.try_emplace({site, thread / kWarpSize, iteration}, memory, bytes);
  std::vector<int64_t>& addresses = entry.first->second.addresses[thread];
  // A vector's lanes share one load of the same element.
  if (addresses.empty() || addresses.back() != address) addresses.push_back(address);
}

void TrafficCounter::Flush() {
  for (const auto& [key, accesses] : std::exchange(pending_, {})) {
    int64_t lanes = std::min(kMaxVectorLanes, kWidestAccessBytes / accesses.bytes);
    for (const std::vector<int64_t>& addresses : std::views::values(accesses.addresses)) {
      while (lanes > 1 && !FormsVectors(addresses, accesses.bytes, lanes)) lanes /= 2;
    }
    std::map<int64_t, Request> requests;
    for (const auto& [thread, addresses] : accesses.addresses) {
      for (int64_t i = 0; i < std::ssize(addresses); i += lanes)
        requests[i][thread % kWarpSize] = addresses[i];
    }
    const auto count = accesses.memory == Memory::kShared ? CountShared : CountGlobal;
    for (const auto& [first, request] : requests) count(request, lanes * accesses.bytes, totals_);
  }
}

}  // namespace granary
