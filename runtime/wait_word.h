// An atomic counter that threads can wait on. A waiter spins for a while, to notice a change at
// once, and then sleeps on a futex. Zeroed memory is a valid one. Every operation is sequentially
// consistent.
#pragma once

#include <stdint.h>

namespace granary::runtime {

class WaitWord {
 public:
  uint32_t Load() const { return __atomic_load_n(&value_, __ATOMIC_SEQ_CST); }

  // Adds modulo 2^32, and returns the new value. Sleepers do not notice until Wake.
  uint32_t Add(uint32_t amount) { return __atomic_add_fetch(&value_, amount, __ATOMIC_SEQ_CST); }

  // Wakes every sleeper. It makes a system call only if there is one.
  void Wake();

  // Waits until the value differs from `old`, and returns it.
  uint32_t AwaitChange(uint32_t old, int64_t spin_nanoseconds);

 private:
  uint32_t value_;
  uint32_t sleepers_;
};

}  // namespace granary::runtime
