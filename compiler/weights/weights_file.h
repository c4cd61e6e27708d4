// The framing of a weights file, NAME.weights. A header lets the runtime check that the file
// matches the compiled code, and a trailing checksum detects damage.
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

// Returns the header. In the file, exactly `weights_bytes` bytes follow it, and then the checksum
// of both.
std::string WeightsHeader(const WeightsFingerprint& fingerprint, int64_t weights_bytes);

// Computes the checksum incrementally. It is last in the file so that the weights can be streamed.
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

// Returns the bytes of a whole file, for weights that are already in memory.
std::string WeightsFile(const WeightsFingerprint& fingerprint, std::string_view weights = {});

// Reads a whole file, and fails if it is damaged. Returns false if the file's format version has no
// checksum, so that only its size could be checked.
Result<bool> VerifyWeightsFile(const std::filesystem::path& path);

// The limit on weights that are embedded in a library. Code addresses its data by 32-bit offsets,
// which must be able to reach across them.
inline constexpr int64_t kMaxEmbeddedBytes = 2'000'000'000;

}  // namespace granary
