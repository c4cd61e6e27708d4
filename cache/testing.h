// Entries that follow from a number, so that any process can check what another one wrote.
#pragma once

#include <random>
#include <string>

#include "cache/cache.h"

namespace granary {

inline SizedDigest NumberedKey(int number) { return SizedDigest::Of(std::to_string(number)); }

// The bytes are random, so that no compression hides their size.
inline CacheEntry NumberedEntry(int number, size_t size = 1000) {
  std::mt19937 random(number);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return {NumberedKey(number), {std::move(bytes), number * 0.5}};
}

}  // namespace granary
