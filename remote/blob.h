// Blobs as the Remote Execution API names and carries them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cache/cache.h"
#include "remote/api/remote_execution.pb.h"
#include "support/error.h"

namespace granary {

namespace reapi = build::bazel::remote::execution::v2;

// The store keeps a blob as one value, and each side holds a blob in memory to check it.
constexpr int64_t kMaxBlobBytes = int64_t{1} << 30;

reapi::Digest ToProto(const SizedDigest& digest);
// Fails unless it is a SHA-256 in lower case, of at most kMaxBlobBytes.
Result<SizedDigest> FromProto(const reapi::Digest& digest);
// "HASH/SIZE", as in a resource name.
std::string Print(const SizedDigest& digest);

std::string Compress(std::string_view bytes, reapi::Compressor compressor);
// The blob that `data` carries, or nothing if that is not the one that `digest` names.
std::optional<std::string> Unpack(std::string data, reapi::Compressor compressor,
                                  const SizedDigest& digest);

}  // namespace granary
