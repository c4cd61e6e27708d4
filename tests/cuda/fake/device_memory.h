// The memory that a GPU can reach. The host faults if it touches the GPU's own.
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

  // Where the bytes are kept. Null if `address` is the host's, and not pinned.
  char* Find(uint64_t address, size_t bytes);

  size_t allocation_count() const { return allocations_.size(); }
  size_t used_bytes() const { return used_bytes_; }

 private:
  // Above any address of a process.
  static constexpr uint64_t kStart = uint64_t{1} << 60;

  std::map<uint64_t, std::vector<char>> allocations_;
  uint64_t next_ = kStart;  // No address is used twice, so a stale one is always found out.
  size_t used_bytes_ = 0;
};

}  // namespace granary::fake_cuda
