// A Descriptor owns a file descriptor, so that every early return closes it.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace granary {

class Descriptor {
 public:
  // Takes what `open` and its like return: a negative number makes an invalid descriptor.
  explicit Descriptor(int number) : number_(number) {}

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int operator*() const { return number_; }

 private:
  int number_;
};

// Returns the text of errno.
inline std::string LastSystemError() { return std::generic_category().message(errno); }

}  // namespace granary
