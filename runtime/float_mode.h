// Kernels are compiled for IEEE 754's default mode: round to nearest, keep subnormals, and trap on
// nothing. Each thread has a mode of its own, which the program or any of its libraries may have
// changed.
#pragma once

#include <stdint.h>

namespace granary::runtime {

// Puts the calling thread in the default mode. The destructor restores the thread's own mode.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : own_(Read()) { Reassert(); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { Switch(own_); }

  // Sets the default mode again. Call it after a user's callback, which may have changed the mode.
  void Reassert() const { Switch(kDefault); }

 private:
#ifdef __x86_64__
  using Word = uint32_t;  // MXCSR. Nothing that a model calls uses the x87.
  static constexpr Word kDefault = 0x1f80;
  static constexpr Word kStatusFlags = 0x3f;

  static Word Read() {
    Word word = 0;
    asm volatile("stmxcsr %0" : "=m"(word));
    return word;
  }
  static void Write(Word word) { asm volatile("ldmxcsr %0" : : "m"(word) : "memory"); }
#else
  using Word = uint64_t;  // FPCR.
  static constexpr Word kDefault = 0;
  static constexpr Word kStatusFlags = 0;

  static Word Read() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void Write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#endif

  // Writing stalls the processor, and most threads never need it.
  static void Switch(Word mode) {
    if (((Read() ^ mode) & ~kStatusFlags) != 0) Write(mode);
  }

  Word own_;
};

}  // namespace granary::runtime
