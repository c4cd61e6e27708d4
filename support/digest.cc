#include "support/digest.h"

#include <openssl/sha.h>

#include "support/format.h"

namespace granary {

std::string Digest::Hex() const {
  return Join(bytes, "", [](uint8_t byte) { return Format("{:02x}", byte); });
}

Digest Sha256(std::string_view bytes) {
  Digest digest;
  SHA256(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), digest.bytes.data());
  return digest;
}

}  // namespace granary
