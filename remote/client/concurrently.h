#pragma once

#include <cstddef>
#include <functional>

#include "support/error.h"

namespace granary {

// Calls `work` for each index below `count`, in order, on up to `width` threads that mostly wait
// for a server. After a failure no more are started, and the first is returned.
Status Concurrently(size_t count, size_t width, const std::function<Status(size_t index)>& work);

}  // namespace granary
