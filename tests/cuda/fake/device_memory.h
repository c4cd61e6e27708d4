// Simulates the memory that a GPU can access: its own, and the host's pinned memory. Device
// addresses are invalid on the host, so the host crashes if it dereferences one.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace granary::fake_cuda {

class DeviceMemory {
 public:
  // Fresh memory reads as NaN or -1.
  uint64_t Allocate(size_t bytes);
  void* AllocatePinned(size_t bytes);
  void Free(uint64_t address);
  void FreePinned(void* address);

  // Returns the storage behind an address range, or null for host memory that is not pinned. A
  // device range outside every allocation is a violation.
  char* Find(uint64_t address, size_t bytes);

  size_t allocation_count() const { return allocations_.size(); }
  size_t used_bytes() const { return used_bytes_; }

 private:
  // Above any address of a process.
  static constexpr uint64_t kStart = uint64_t{1} << 60;

  std::map<uint64_t, std::vector<char>> allocations_;
  uint64_t next_ = kStart;  // Addresses are never reused, so every use after free is detected.
  size_t used_bytes_ = 0;
};

}  // namespace granary::fake_cuda
