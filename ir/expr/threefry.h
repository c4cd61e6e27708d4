// Threefry-2x32 with 20 rounds is the counter-based generator of Salmon, Moraes, Dror and Shaw,
// "Parallel random numbers: as easy as 1, 2, 3" (2011). It is a block cipher, so each key gives a
// permutation of the counters, and it only adds, rotates and xors, which every target does on
// vectors. The interpreter and the code generator share this one definition.
#pragma once

#include <array>
#include <cstdint>

namespace granary {

// `Word` is a 32-bit unsigned integer, or stands for one. Its +, ^, |, << and >> must take another
// word or a uint32_t on the right.
template <typename Word>
std::array<Word, 2> Threefry(const std::array<Word, 2>& key, const std::array<Word, 2>& counter) {
  constexpr std::array<uint32_t, 8> kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kParity = 0x1BD1'1BDA;
  constexpr uint32_t kRounds = 20;
  constexpr uint32_t kRoundsPerSubkey = 4;

  const std::array<Word, 3> schedule = {key[0], key[1], key[0] ^ key[1] ^ kParity};
  Word a = counter[0] + schedule[0];
  Word b = counter[1] + schedule[1];
  for (uint32_t round = 1; round <= kRounds; ++round) {
    const uint32_t rotation = kRotations[(round - 1) % kRotations.size()];
    a = a + b;
    b = ((b << rotation) | (b >> (32 - rotation))) ^ a;
    if (round % kRoundsPerSubkey != 0) continue;
    const uint32_t subkey = round / kRoundsPerSubkey;
    a = a + schedule[subkey % 3];
    b = b + schedule[(subkey + 1) % 3] + subkey;
  }
  return {a, b};
}

}  // namespace granary
