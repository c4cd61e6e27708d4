#include "runtime/wait_word.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/clock.h"

namespace granary::runtime {
namespace {

constexpr int kSpinsPerClockReading = 32;

void Pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

}  // namespace

void WaitWord::Wake() {
  if (__atomic_load_n(&sleepers_, __ATOMIC_SEQ_CST) == 0) return;
  syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

uint32_t WaitWord::AwaitChange(uint32_t old, int64_t spin_nanoseconds) {
  const int64_t deadline = Nanoseconds() + spin_nanoseconds;
  do {
    for (int spin = 0; spin < kSpinsPerClockReading; ++spin) {
      if (const uint32_t value = Load(); value != old) return value;
      Pause();
    }
  } while (Nanoseconds() < deadline);

  // Either Wake sees this sleeper, or this sleeper sees the change that came before Wake.
  __atomic_add_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
  uint32_t value = Load();
  for (; value == old; value = Load()) {
    syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, old, nullptr);
  }
  __atomic_sub_fetch(&sleepers_, 1, __ATOMIC_SEQ_CST);
  return value;
}

}  // namespace granary::runtime
