#include "support/printable.h"

#include <array>

#include "support/format.h"

namespace granary {
namespace {

struct Character {
  size_t size;  // If it is not valid, this covers the bytes that could have begun a valid one.
  bool is_valid;
};

// Measures the UTF-8 sequence at the start of `bytes`, which must not be empty.
Character FirstCharacter(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes.front());
  if (lead < 0x80) return {1, true};
  if (lead < 0xC2 || lead > 0xF4) return {1, false};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xBF) {
    if (i == bytes.size()) return {i, false};
    if (const auto byte = static_cast<uint8_t>(bytes[i]); byte < low || byte > high)
      return {i, false};
  }
  return {size, true};
}

}  // namespace

std::string Printable(std::string_view bytes) {
  std::string line;
  while (!bytes.empty()) {
    const char c = bytes.front();
    const auto [size, is_valid] = FirstCharacter(bytes);
    if (!is_valid) {
      line += "\uFFFD";
    } else if (c == '\n') {
      line += "\\n";
    } else if ((c >= 0 && c < ' ') || c == '\x7f') {
      line += Format("\\x{:02x}", static_cast<int>(c));
    } else {
      line += bytes.substr(0, size);
    }
    bytes.remove_prefix(size);
  }
  return line;
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return Format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return Format("{:.1f} {}", amount, kUnits[unit]);
}

std::string FormatSeconds(double seconds) {
  if (seconds < 1) return Format("{:.0f} ms", 1000 * seconds);
  if (seconds < 120) return Format("{:.1f} s", seconds);
  return seconds < 7200 ? Format("{:.1f} min", seconds / 60) : Format("{:.1f} h", seconds / 3600);
}

}  // namespace granary
