// Digests as they travel on a store's socket.
#pragma once

#include <algorithm>

#include "cache/cache.h"
#include "remote/server/store.pb.h"

namespace granary {

inline store::Key ToKey(const SizedDigest& digest) {
  store::Key key;
  key.mutable_sha256()->assign(digest.digest.bytes.begin(), digest.digest.bytes.end());
  key.set_size(digest.size);
  return key;
}

inline SizedDigest FromKey(const store::Key& key) {
  SizedDigest digest{.size = key.size()};
  if (key.sha256().size() == digest.digest.bytes.size())
    std::ranges::copy(key.sha256(), digest.digest.bytes.begin());
  return digest;
}

}  // namespace granary
