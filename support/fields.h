// The framing of task requests and results: a list of byte strings, each behind its length.
// One list has one encoding, so the bytes can be hashed into a key.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace granary {

std::string EncodeFields(const std::vector<std::string_view>& fields);

// The views point into `bytes`.
Result<std::vector<std::string_view>> DecodeFields(std::string_view bytes);
// Also fails unless there are exactly `count` fields.
Result<std::vector<std::string_view>> DecodeFields(std::string_view bytes, size_t count);

// Reads a field that std::to_string wrote.
Result<int64_t> DecodeInteger(std::string_view field);

}  // namespace granary
