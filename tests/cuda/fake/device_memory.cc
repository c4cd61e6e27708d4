#include "tests/cuda/fake/device_memory.h"

#include "tests/cuda/fake/violation.h"

namespace granary::fake_cuda {

uint64_t DeviceMemory::Allocate(size_t bytes) {
  constexpr uint64_t kAlignment = 256;
  const uint64_t address = next_;
  next_ += (bytes / kAlignment + 2) * kAlignment;
  allocations_[address].assign(bytes, '\xff');
  used_bytes_ += bytes;
  return address;
}

void* DeviceMemory::AllocatePinned(size_t bytes) {
  std::vector<char> memory(bytes, '\xff');
  void* address = memory.data();
  allocations_[reinterpret_cast<uint64_t>(address)] = std::move(memory);
  return address;
}

void DeviceMemory::Free(uint64_t address) {
  const auto freed = allocations_.extract(address);
  if (address < kStart || freed.empty()) Violation("{:#x} is no allocation on the GPU", address);
  used_bytes_ -= freed.mapped().size();
}

void DeviceMemory::FreePinned(void* address) {
  const auto number = reinterpret_cast<uint64_t>(address);
  if (number >= kStart || allocations_.erase(number) == 0)
    Violation("{:#x} is no pinned allocation", number);
}

char* DeviceMemory::Find(uint64_t address, size_t bytes) {
  if (const auto after = allocations_.upper_bound(address); after != allocations_.begin()) {
    auto& [start, memory] = *std::prev(after);
    if (address - start + bytes <= memory.size()) return memory.data() + (address - start);
  }
  if (address >= kStart) Violation("{} bytes at {:#x} are in no allocation", bytes, address);
  return nullptr;
}

}  // namespace granary::fake_cuda
