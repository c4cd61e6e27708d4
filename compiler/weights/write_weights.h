// Writes the weights file. This is most of a warm build, so it streams: however large a tensor is,
// only a few cache-sized chunks of it are in memory at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/weights/weights_file.h"
#include "compiler/weights/weights_layout.h"
#include "support/error.h"

namespace granary {

class PendingFile;

// Appends a whole weights file, from header to checksum, to each of `files`. `weights_bytes` is the
// size of the part between the two. The bytes are the same on every host. Fails only if writing to
// a file fails.
Status WriteWeights(const WeightsLayout& layout, int64_t weights_bytes,
                    const WeightsFingerprint& fingerprint, const std::vector<PendingFile*>& files);

}  // namespace granary
