#include "compiler/weights/weights_file.h"

#include <xxhash.h>

#include <cstring>

#include "support/file.h"
#include "support/user_file.h"

namespace granary {
namespace {

Result<bool> VerifyBytes(std::string_view file) {
  runtime::WeightsPreamble preamble{};
  file.copy(reinterpret_cast<char*>(&preamble), sizeof(preamble));
  if (preamble.magic != runtime::kWeightsMagic) return Fail("not a Granary weights file");
  if (file.size() < sizeof(preamble)) return Fail("is truncated within its header");
  if (preamble.version < runtime::kFirstWeightsVersion)
    return Fail("has format version {}, which no Granary has written", preamble.version);
  GRANARY_TRY(CheckFormatVersion(preamble.version, runtime::kWeightsVersion));
  const int64_t room = std::ssize(file) - runtime::WeightsFileBytes(0, preamble.version);
  if (room < 0 || room != preamble.weights_bytes) {
    return Fail("is {}: its header promises {} bytes of weights, and the file has {} in all",
                room < preamble.weights_bytes ? "truncated" : "too long", preamble.weights_bytes,
                file.size());
  }
  if (preamble.version == runtime::kFirstWeightsVersion) return false;

  WeightsChecksum checksum;
  checksum.Add(file.substr(0, file.size() - runtime::kWeightsChecksumBytes));
  if (!file.ends_with(checksum.Bytes())) return Fail("is damaged: it does not match its checksum");
  return true;
}

}  // namespace

std::string WeightsHeader(const WeightsFingerprint& fingerprint, int64_t weights_bytes) {
  const runtime::WeightsPreamble preamble = {.magic = runtime::kWeightsMagic,
                                             .version = runtime::kWeightsVersion,
                                             .weights_bytes = weights_bytes,
                                             .fingerprint = fingerprint};
  std::string header(runtime::kWeightsHeaderBytes, '\0');
  std::memcpy(header.data(), &preamble, sizeof(preamble));
  return header;
}

WeightsChecksum::WeightsChecksum() : state_(XXH3_createState()) {
  GRANARY_CHECK(XXH3_128bits_reset(state_) == XXH_OK);
}

WeightsChecksum::~WeightsChecksum() { XXH3_freeState(state_); }

void WeightsChecksum::Add(std::string_view bytes) {
  XXH3_128bits_update(state_, bytes.data(), bytes.size());
}

std::string WeightsChecksum::Bytes() const {
  XXH128_canonical_t canonical;
  static_assert(sizeof(canonical) == runtime::kWeightsChecksumBytes);
  XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(state_));
  return {reinterpret_cast<const char*>(&canonical), sizeof(canonical)};
}

std::string WeightsFile(const WeightsFingerprint& fingerprint, std::string_view weights) {
  const std::string file = WeightsHeader(fingerprint, std::ssize(weights)).append(weights);
  WeightsChecksum checksum;
  checksum.Add(file);
  return file + checksum.Bytes();
}

Result<bool> VerifyWeightsFile(const std::filesystem::path& path) {
  const SharedBytes file = GRANARY_TRY(MapFile(path));
  return WithContext(path.string(), VerifyBytes(file.view));
}

}  // namespace granary
