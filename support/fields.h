// Frames task requests and results as a list of byte strings, each after its length. A list has
// only one encoding, so the bytes can be hashed into a key.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary {

std::string EncodeFields(const std::vector<std::string_view>& fields);

// Returns views into `bytes`, or fails if the framing is malformed.
Result<std::vector<std::string_view>> DecodeFields(std::string_view bytes);
// This overload also fails unless there are exactly `count` fields.
Result<std::vector<std::string_view>> DecodeFields(std::string_view bytes, size_t count);

// Parses a decimal integer, as std::to_string writes it. Fails if anything follows the digits.
Result<int64_t> DecodeInteger(std::string_view field);

}  // namespace granary
