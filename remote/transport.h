// Prepares what clients and servers both need before they use gRPC. The PEM files for TLS are
// checked here, since gRPC would take any bytes and fail later without naming the file.
#pragma once

#include <filesystem>
#include <string>

#include "support/error.h"

namespace granary {

struct TlsIdentity {
  std::string certificates;
  std::string key;
};

Result<std::string> ReadCertificates(const std::filesystem::path& path);
// Fails unless the key, which must have no passphrase, is that of the first certificate.
Result<TlsIdentity> ReadIdentity(const std::filesystem::path& certificates,
                                 const std::filesystem::path& key);

// Turns off gRPC's logging. It would report each failed handshake on stderr, where a user should
// find only our one message.
void SilenceGrpc();

}  // namespace granary
