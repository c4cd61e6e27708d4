// Moves blobs to and from a server's content-addressable storage (CAS). Small blobs go in batches
// and large ones in streams, concurrently, and compressed where the server offers it. It is
// thread-safe.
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

  // Returns those of `blobs` that the server lacks.
  Result<Blobs> Missing(const Blobs& blobs) const;
  Status Upload(const Blobs& blobs) const;
  // Returns the blobs by digest, leaving out each that the server lacks or sends damaged.
  Result<std::map<SizedDigest, std::string>> Download(std::span<const SizedDigest> digests) const;

  // Returns the output of each result's task, in order. An entry is empty if the task failed, or if
  // its file is missing or damaged.
  Result<std::vector<std::optional<CachedResult>>> Outputs(
      std::span<const reapi::ActionResult> results) const;

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace granary
