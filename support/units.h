// Amounts as a person reads them.
#pragma once

#include <cstdint>
#include <string>

namespace granary {

// Such as "512 B" or "1.5 MiB".
std::string FormatBytes(uint64_t bytes);
// Such as "12 ms", "1.5 s" or "2.0 h".
std::string FormatSeconds(double seconds);

}  // namespace granary
