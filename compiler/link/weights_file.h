// The start of NAME.weights, by which the runtime knows that the file suits its code.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace granary {

// Names what the code expects to find where in the weights file. It must leave out the weights'
// values, so that retraining changes no library.
using WeightsFingerprint = std::array<uint8_t, 32>;

// The file is this, then exactly `weights_bytes` bytes.
std::string WeightsHeader(const WeightsFingerprint& fingerprint, int64_t weights_bytes);

// Code reaches data by 32-bit offsets, which would have to span embedded weights.
inline constexpr int64_t kMaxEmbeddedBytes = 2'000'000'000;

}  // namespace granary
