// Computes SHA-256, the hash behind every cache key and every blob's name.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace granary {

struct Digest {
  std::array<uint8_t, 32> bytes{};

  std::string Hex() const;
  auto operator<=>(const Digest&) const = default;
};

Digest Sha256(std::string_view bytes);

}  // namespace granary
