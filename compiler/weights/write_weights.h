// Fills the weights file. This is most of a warm build, so it streams: whatever the size of a
// tensor, it holds a few cache-sized blocks at a time.
#pragma once

#include <vector>

#include "compiler/weights/weights_file.h"
#include "compiler/weights/weights_layout.h"
#include "support/error.h"
#include "support/file.h"

namespace granary {

// Appends a whole weights file to each of `files`. Its bytes are the same on every host. Fails only
// if a file does.
Status WriteWeights(const WeightsLayout& layout, int64_t weights_bytes,
                    const WeightsFingerprint& fingerprint, const std::vector<PendingFile*>& files);

}  // namespace granary
