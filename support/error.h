// Keeps a user's errors apart from our bugs. A failure that a user can cause travels up as a Result
// and ends as one message. A broken invariant stops the process at a GRANARY_CHECK.
#pragma once

#include <cstdint>
#include <expected>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "support/format.h"

namespace granary {

// Tells apart the failures that some caller recovers from.
enum class ErrorKind : uint8_t {
  kOther,
  kShapeMismatch,  // An operation does not suit the shapes of its operands, but might suit others.
};

struct Error {
  // The message starts in lower case and has no full stop, so that context can go before it.
  std::string message;
  ErrorKind kind = ErrorKind::kOther;
};

template <typename T>
using Result = std::expected<T, Error>;
using Status = Result<void>;

template <typename... Args>
std::unexpected<Error> Fail(std::format_string<const Args&...> format, const Args&... arguments) {
  return std::unexpected(Error{Format<Args...>(format, arguments...)});
}

// Puts "context: " before the message of a failure.
template <typename T>
Result<T> WithContext(std::string_view context, Result<T> result) {
  if (!result) result.error().message = Format("{}: {}", context, result.error().message);
  return result;
}

// Reports an internal error and aborts the process.
[[noreturn]] void Bug(std::string_view what,
                      std::source_location where = std::source_location::current());

// Returns the value of a result that only a bug could have made fail, and aborts if it did.
template <typename T>
T Must(Result<T> result, std::source_location where = std::source_location::current()) {
  if (!result) Bug(result.error().message, where);
  return *std::move(result);
}

}  // namespace granary

// Yields the value of a Result, or returns its error from the calling function.
#define GRANARY_TRY(...)                                                          \
  ({                                                                              \
    auto granary_tried = (__VA_ARGS__);                                           \
    if (!granary_tried) return std::unexpected(std::move(granary_tried).error()); \
    *std::move(granary_tried);                                                    \
  })

// Aborts unless the condition holds. Unlike assert, it is in every build.
#define GRANARY_CHECK(...) ((__VA_ARGS__) ? void() : ::granary::Bug("expected " #__VA_ARGS__))
