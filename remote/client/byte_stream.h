// One large blob at a time, through the ByteStream service.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "remote/client/connection.h"

namespace granary {

Status WriteStream(Connection& connection, const SizedDigest& digest, std::string_view bytes,
                   reapi::Compressor compressor);

// Nothing if the server lacks the blob, or sends it damaged.
Result<std::optional<std::string>> ReadStream(Connection& connection, const SizedDigest& digest,
                                              reapi::Compressor compressor);

}  // namespace granary
