#pragma once

#include <string>
#include <string_view>

namespace granary {

// Any bytes as one line of UTF-8: control characters are spelled as in C, and U+FFFD stands for
// what is not UTF-8.
std::string Printable(std::string_view bytes);

}  // namespace granary
