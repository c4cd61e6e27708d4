#include "runtime/report.h"

#include <stdarg.h>
#include <stdio.h>

namespace granary::runtime {

GranaryStatus Report(GranaryError* error, GranaryStatus status, const char* format, ...) {
  if (error == nullptr) return status;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof(error->message), format, arguments);
  va_end(arguments);
  return status;
}

GranaryStatus ReportFault(GranaryFault fault, const char* origin, GranaryError* error) {
  const bool is_index = fault == GranaryFault::kIndexOutOfRange;
  return Report(error, GRANARY_BAD_DATA, "%s in %s",
                is_index ? "index out of range" : "integer division by zero", origin);
}

void MessageBuffer::Append(const char* format, ...) {
  if (length >= sizeof(characters)) return;
  va_list arguments;
  va_start(arguments, format);
  length += vsnprintf(characters + length, sizeof(characters) - length, format, arguments);
  va_end(arguments);
}

}  // namespace granary::runtime
