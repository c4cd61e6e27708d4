#pragma once

#include <span>

#include "remote/blob.h"

namespace granary {

// FAILED_PRECONDITION, in the form that tells a client what to upload.
google::rpc::Status MissingInputs(std::span<const SizedDigest> blobs);

}  // namespace granary
