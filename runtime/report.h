// Error reporting in the runtime. A failure is a status for the program and a message for its user,
// and reporting one never allocates.
#pragma once

#include "runtime/c_interface.h"
#include "runtime/kernel_abi.h"

namespace granary::runtime {

// Writes as much of the message as fits into `error`, which may be null, and returns `status`.
[[gnu::cold, gnu::format(printf, 3, 4)]] GranaryStatus Report(GranaryError* error,
                                                              GranaryStatus status,
                                                              const char* format, ...);

// `origin` names the nodes of the kernel that faulted.
[[gnu::cold]] GranaryStatus ReportFault(const GranaryFault& fault, const char* origin,
                                        GranaryError* error);

// Builds part of a message in a fixed buffer. What does not fit is cut off.
struct MessageBuffer {
  char characters[160] = {};
  size_t length = 0;

  [[gnu::cold, gnu::format(printf, 2, 3)]] void Append(const char* format, ...);
};

}  // namespace granary::runtime

// Returns a status from the calling function unless it is GRANARY_OK.
#define GRANARY_RETURN_FAILURE(...) \
  if (const GranaryStatus failure = (__VA_ARGS__); failure != GRANARY_OK) return failure
