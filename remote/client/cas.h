// Moves blobs to and from a server's content-addressable storage: small ones in batches and large
// ones in streams, all at once, and compressed where the server offers it. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "remote/client/connection.h"

namespace granary {

using Blobs = std::map<SizedDigest, std::string_view>;

class Cas {
 public:
  explicit Cas(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  // Those of `blobs` that the server lacks.
  Result<Blobs> Missing(const Blobs& blobs) const;
  Status Upload(const Blobs& blobs) const;
  // Leaves out each blob that the server lacks, or sends damaged.
  Result<std::map<SizedDigest, std::string>> Download(std::span<const SizedDigest> digests) const;

  // What the tasks that gave these results wrote. Nothing for one that failed, or whose file is
  // gone or damaged.
  Result<std::vector<std::optional<CachedResult>>> Outputs(
      std::span<const reapi::ActionResult> results) const;

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace granary
