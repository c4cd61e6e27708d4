#pragma once

#include <string>
#include <string_view>

namespace granary {

// The difference between two kernels' encodings that a person would name first, such as
// "output extent 1000 -> 37". Either may be by another build, whose text this one cannot read.
std::string KernelDifference(std::string_view before, std::string_view after);

}  // namespace granary
