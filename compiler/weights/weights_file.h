// What surrounds the weights in NAME.weights: a header, by which the runtime knows that the file
// suits its code, and a checksum.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/weights_format.h"
#include "support/error.h"

struct XXH3_state_s;

namespace granary {

using runtime::WeightsFingerprint;

// The file is this, then exactly `weights_bytes` bytes, then the checksum of both.
std::string WeightsHeader(const WeightsFingerprint& fingerprint, int64_t weights_bytes);

// It comes last in the file, so that the weights can be streamed.
class WeightsChecksum {
 public:
  WeightsChecksum();
  WeightsChecksum(const WeightsChecksum&) = delete;
  WeightsChecksum& operator=(const WeightsChecksum&) = delete;
  ~WeightsChecksum();

  void Add(std::string_view bytes);
  std::string Bytes() const;

 private:
  XXH3_state_s* state_;
};

// A whole file, for weights that are in memory already.
std::string WeightsFile(const WeightsFingerprint& fingerprint, std::string_view weights = {});

// Reads all of a file, and fails if it is damaged. Returns false if its format has no checksum, so
// that only its size could be checked.
Result<bool> VerifyWeightsFile(const std::filesystem::path& path);

// Code reaches data by 32-bit offsets, which would have to span embedded weights.
inline constexpr int64_t kMaxEmbeddedBytes = 2'000'000'000;

}  // namespace granary
