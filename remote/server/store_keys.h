// Converts digests to and from the messages in store.proto.
#pragma once

#include <algorithm>

#include "cache/cache.h"
#include "remote/server/store.pb.h"
#include "remote/task_program.h"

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

inline store::Programs ToKeys(const TaskProgram& program) {
  store::Programs keys;
  *keys.mutable_task() = ToKey(program.digest);
  if (program.ptxas) *keys.mutable_ptxas() = ToKey(program.ptxas->digest);
  return keys;
}

// The result has digests but no paths.
inline TaskProgram FromKeys(const store::Programs& keys) {
  TaskProgram program{{.digest = FromKey(keys.task())}};
  if (keys.has_ptxas()) program.ptxas = {.digest = FromKey(keys.ptxas())};
  return program;
}

}  // namespace granary
