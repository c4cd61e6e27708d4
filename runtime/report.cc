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

GranaryStatus ReportFault(const GranaryFault& fault, const char* origin, GranaryError* error) {
  if (fault.kind == GranaryFault::kDivisionByZero)
    return Report(error, GRANARY_BAD_DATA, "integer division by zero in %s", origin);
  return Report(error, GRANARY_BAD_DATA,
                "index out of range in %.400s: it is %ld, on an axis of %ld", origin, fault.index,
                fault.extent);
}

void MessageBuffer::Append(const char* format, ...) {
  if (length >= sizeof(characters)) return;
  va_list arguments;
  va_start(arguments, format);
  length += vsnprintf(characters + length, sizeof(characters) - length, format, arguments);
  va_end(arguments);
}

}  // namespace granary::runtime
