// Makes test entries that follow from a number, so that any process can check what another one
// wrote, and damages the files that hold them.
#pragma once

#include <filesystem>
#include <fstream>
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

inline std::filesystem::path LargestSstFile(const std::filesystem::path& store) {
  std::filesystem::directory_entry largest;
  for (const auto& file : std::filesystem::directory_iterator(store / "rocksdb")) {
    if (file.path().extension() != ".sst") continue;
    if (largest.path().empty() || file.file_size() > largest.file_size()) largest = file;
  }
  return largest;
}

inline void FlipByte(const std::filesystem::path& path, std::streamoff offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(offset).get();
  file.seekp(offset).put(static_cast<char>(~byte));
}

}  // namespace granary
