#include "support/units.h"

#include <array>

#include "support/format.h"

namespace granary {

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
