// A number that threads can wait on: they spin for a while, which notices a change at once, and
// then sleep. Zeroed memory is a valid one. Every operation is sequentially consistent.
#pragma once

#include <stdint.h>

namespace granary::runtime {

class WaitWord {
 public:
  uint32_t Load() const { return __atomic_load_n(&value_, __ATOMIC_SEQ_CST); }

  // Wraps around, and returns the new value. Sleepers do not notice until Wake.
  uint32_t Add(uint32_t amount) { return __atomic_add_fetch(&value_, amount, __ATOMIC_SEQ_CST); }

  // Makes a system call only if someone sleeps.
  void Wake();

  // Returns a value other than `old`.
  uint32_t AwaitChange(uint32_t old, int64_t spin_nanoseconds);

 private:
  uint32_t value_;
  uint32_t sleepers_;
};

}  // namespace granary::runtime
