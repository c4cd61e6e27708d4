// Turns names, sizes and times into text that is fit to show to a person.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace granary {

// Returns any bytes as one line of UTF-8. Control characters are escaped as in C, and U+FFFD
// replaces each invalid sequence.
std::string Printable(std::string_view bytes);

// Returns text such as "512 B" or "1.5 MiB".
std::string FormatBytes(uint64_t bytes);
// Returns text such as "12 ms", "1.5 s" or "2.0 h".
std::string FormatSeconds(double seconds);

}  // namespace granary
